//! The faults that are found by reading the syntax.

use std::mem;
use std::ops::Range;

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, Stmt};

use super::fault::{Change, Fault, Kind};

/// Where, in `offload-core/src`, each condition and each call statement gets a fault too.
const DECIDING_CODE: &[&str] = &[
    "cleanup", "context", "fence", "graph", "health", "memory", "queue", "tracking",
];
/// Parts of the names of the driver functions that give something back, in lower case.
const DESTRUCTORS: &[&str] = &[
    "destroy",
    "free",
    "release",
    "shut_down",
    "unload",
    "unlock",
    "unregister",
];
/// The same for those that make the host or a queue wait.
const WAITS: &[&str] = &["synchronize", "waitevent"];

/// The faults of the file at `file`, from the `crates` folder. Their names may repeat.
pub fn find(file: &str, source: &str) -> syn::Result<Vec<Fault>> {
    let in_core = file.strip_prefix("offload-core/src/").unwrap_or_default();
    let mut finder = Finder {
        file,
        source,
        decides: DECIDING_CODE.iter().any(|start| in_core.starts_with(start)),
        owner: String::new(),
        function: String::new(),
        faults: Vec::new(),
    };
    finder.visit_file(&syn::parse_file(source)?);
    Ok(finder.faults)
}

struct Finder<'a> {
    file: &'a str,
    source: &'a str,
    decides: bool,
    /// The type whose `impl` is being read, as `Type::`.
    owner: String,
    function: String,
    faults: Vec<Fault>,
}

impl Finder<'_> {
    fn add(&mut self, kind: Kind, span: Span, change: Change, what: &str) {
        let krate = self.file.split('/').next().unwrap_or_default();
        self.faults.push(Fault {
            number: 0,
            name: format!("{krate} {}{}: {what}", self.owner, self.function),
            kind,
            file: self.file.to_owned(),
            line: span.start().line,
            bytes: span.byte_range(),
            change,
        });
    }

    /// The start of some code, on one line.
    fn excerpt(&self, bytes: Range<usize>) -> String {
        let words = Vec::from_iter(self.source[bytes].split_whitespace());
        let line = words.join(" ").replace(" .", ".").replace("( ", "(");
        String::from_iter(line.chars().take(60)).trim_end().into()
    }

    fn in_function(&mut self, signature: &syn::Signature, body: &syn::Block) {
        // A constant function cannot ask a switch.
        if signature.constness.is_none() {
            let outer = mem::replace(&mut self.function, signature.ident.to_string());
            if signature.ident == "drop" {
                self.add(Kind::Drop, body.span(), Change::Skip, "do nothing");
            }
            self.visit_block(body);
            self.function = outer;
        }
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        let name = block.self_ty.to_token_stream().into_iter().next();
        let owner = name.map(|name| format!("{name}::")).unwrap_or_default();
        let outer = mem::replace(&mut self.owner, owner);
        visit::visit_item_impl(self, block);
        self.owner = outer;
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.in_function(&function.sig, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.in_function(&function.sig, &function.block);
    }

    fn visit_expr_if(&mut self, branch: &syn::ExprIf) {
        if self.decides && !binds(&branch.cond) {
            let span = branch.cond.span();
            let what = format!("negate {}", self.excerpt(span.byte_range()));
            self.add(Kind::Condition, span, Change::Negate, &what);
        }
        visit::visit_expr_if(self, branch);
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::Expr(expression, Some(_)) = statement
            && self.decides
            && is_call(expression)
        {
            let what = format!("skip {}", self.excerpt(expression.span().byte_range()));
            self.add(Kind::Statement, statement.span(), Change::Skip, &what);
        }
        visit::visit_stmt(self, statement);
    }

    /// Reads `call!(caller, function(arguments))`, which may end in `, or CODE`.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let tokens = Vec::from_iter(call.tokens.clone());
        let mut parts = tokens.split(|token| token.to_string() == ",").skip(1);
        let Some([TokenTree::Ident(function), _]) = parts.next() else {
            return;
        };
        let name = function.to_string().to_lowercase();
        let kind = match () {
            () if !call.path.is_ident("call") && !call.path.is_ident("nvrtc") => return,
            () if DESTRUCTORS.iter().any(|part| name.contains(part)) => Kind::DriverDestructor,
            () if WAITS.iter().any(|part| name.contains(part)) => Kind::DriverWait,
            () => return,
        };
        let success = match parts.next() {
            Some([_or, ..]) => "Ok(true)",
            _ => "Ok(())",
        };
        let what = format!("skip {function}");
        self.add(kind, call.span(), Change::Replace(success.into()), &what);
    }
}

/// Whether a condition has a `let`, and so cannot be negated.
fn binds(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            binds(&both.left) || binds(&both.right)
        }
        other => matches!(other, Expr::Let(_)),
    }
}

/// `drop(variable)` does not count: it ends a borrow, so the code would not compile without it.
fn is_call(expression: &Expr) -> bool {
    match expression {
        Expr::Try(attempt) => is_call(&attempt.expr),
        Expr::Unsafe(unsafely) => {
            matches!(&*unsafely.block.stmts, [Stmt::Expr(only, None)] if is_call(only))
        }
        Expr::Call(call) if call.func.to_token_stream().to_string() == "drop" => {
            call.args.iter().all(is_call)
        }
        other => matches!(other, Expr::Call(_) | Expr::MethodCall(_)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fault::rewrite;
    use super::*;

    #[test]
    fn each_kind_is_found_and_nests_in_the_others() {
        let source = "impl Drop for Owner<'_> { fn drop(&mut self) {
            if let Some(x) = y && z {} else if é {}
            drop(guard);
            note(call!(context, cuFree(a, b)))?;
            call!(context, zeSynchronize(a), or NOT_READY).x();
            let _ = call!(context, cuAllocate(a));
        } }";
        let faults = find("offload-core/src/fence.rs", source).unwrap();
        let planted = rewrite(source, faults.iter());
        let expected = "impl Drop for Owner<'_> { fn drop(&mut self) { if !ON { {
            if let Some(x) = y && z {} else if ON != (é) {}
            drop(guard);
            { if !ON { note((if ON { Ok(()) } else { call!(context, cuFree(a, b)) }))?; } }
            { if !ON { (if ON { Ok(true) } else { call!(context, zeSynchronize(a), or NOT_READY) }).x(); } }
            let _ = call!(context, cuAllocate(a));
        } } } }";
        assert_eq!(
            planted.replace("offload_core::planted::is_on(0)", "ON"),
            expected
        );
        assert_eq!(faults[3].name, "offload-core Owner::drop: skip cuFree");
    }
}
