//! Each line of `instructions.txt`, on special and random values, against NVIDIA's own results.
//!
//! In those lines `<a/b>` stands for each alternative in turn, and `D`, `A`, `B` and `C` for
//! registers of the instruction's types.

use cuda::{In, InOut, Launch};
use object::{Object, ObjectSection};
use offload_sim::Builder;

use crate::device::{Device, HEADER, assemble};
use crate::inputs::{CASES, inputs, mix, with_one_nan};

/// The result, and the second result or the predicates.
type Outcome = [u64; 2];

const REGISTERS: &str =
    ".reg .pred p<5>; .reg .b16 h<5>; .reg .b32 r<5>, own; .reg .b64 d<5>, in, out;";

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_agrees() {
    let (gpu, simulated) = (Device::real(), Device::simulated(Builder::cuda()));
    let mut wrong = 0;
    for forms in families() {
        let both = run(&gpu, &forms).into_iter().zip(run(&simulated, &forms));
        for (form, (real, simulated)) in forms.iter().zip(both) {
            wrong += form.print_differences(&real, &simulated);
        }
    }
    assert_eq!(wrong, 0);
}

/// `ptxas` computes many instructions itself when their operands are constant. So a kernel that
/// returns early if a result differs from ours becomes the same code as one that expects
/// 1 + 1 to be 2, or as one that expects 3.
#[test]
#[ignore = "needs NVIDIA's ptxas"]
fn the_constant_folding_of_ptxas_agrees() {
    const SAMPLES: u64 = 24;
    let device = Device::simulated(Builder::cuda());
    let controls = [2, 3].map(|sum| Form::new("add.u32 D, A, B").check([1, 1, 0], [sum, 0]));
    let (mut agreed, mut wrong) = (0, Vec::new());
    for forms in families() {
        let checks = forms
            .iter()
            .zip(run(&device, &forms))
            .map(|(form, outcomes)| {
                let inputs = inputs(&form.source);
                let cases = (0..SAMPLES).map(|seed| mix(seed) as usize % CASES);
                let cases = cases.filter(|&case| form.is_pure() && !form.is_nan(outcomes[case]));
                String::from_iter(cases.map(|case| form.check(inputs[case], outcomes[case])))
            });
        let kernel = |(index, checks): (usize, String)| {
            format!(
                ".visible .entry k{index}(.param .u64 output) {{ {REGISTERS}
                {checks} ld.param.u64 out, [output]; st.global.u32 [out], 0; }}"
            )
        };
        let kernels = controls.clone().into_iter().chain(checks).enumerate();
        let cubin = assemble(
            &(HEADER.to_owned() + &String::from_iter(kernels.map(kernel))),
            3,
        );
        let cubin = object::File::parse(&*cubin).unwrap();
        // An instruction has 16 bytes, and starts with its opcode. Its scheduling hints may differ.
        let code = |index| {
            let section = cubin.section_by_name(&format!(".text.k{index}")).unwrap();
            Vec::from_iter(section.data().unwrap().iter().step_by(16))
        };
        assert_ne!(code(0), code(1));
        for (index, form) in (2..).zip(&forms).filter(|(_, form)| form.is_pure()) {
            agreed += usize::from(code(index) == code(0));
            wrong.extend((code(index) == code(1)).then(|| form.text.clone()));
        }
    }
    assert!(wrong.is_empty(), "{agreed} agree, but not {wrong:#?}");
    assert!(agreed >= 440, "only {agreed} forms were folded");
}

fn families() -> impl Iterator<Item = Vec<Form>> {
    let forms = |pattern| expand(pattern).iter().map(|text| Form::new(text)).collect();
    include_str!("instructions.txt").lines().map(forms)
}

fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('<') else {
        return vec![pattern.into()];
    };
    let (choices, after) = rest.split_once('>').unwrap();
    let each = |choice| expand(&format!("{before}{choice}{after}"));
    choices.split('/').flat_map(each).collect()
}

fn run(device: &Device, forms: &[Form]) -> Vec<Vec<Outcome>> {
    let kernels = forms.iter().enumerate().map(|(index, it)| it.kernel(index));
    let (module, stream) = (
        device.load(&(HEADER.to_owned() + &String::from_iter(kernels))),
        &device.stream,
    );
    let run = |(index, form): (usize, &Form)| {
        let kernel = module.kernel::<(In<[u64; 3]>, InOut<Outcome>)>(&*format!("k{index}"));
        let input = stream.upload(&inputs(&form.source)).unwrap();
        let mut output = stream.alloc(CASES).unwrap();
        // SAFETY: each item has one element of each buffer.
        unsafe {
            stream.launch(
                &kernel.unwrap(),
                Launch::linear(CASES, 64),
                (&input, &mut output),
            )
        }
        .unwrap();
        let outcomes = stream.download(&output).unwrap().into_iter();
        Vec::from_iter(outcomes.map(|[first, second]| [with_one_nan(&form.result, first), second]))
    };
    forms.iter().enumerate().map(run).collect()
}

struct Form {
    text: String,
    /// The types of the instruction that has the placeholders.
    source: String,
    result: String,
}

impl Form {
    fn new(text: &str) -> Self {
        let (mut source, mut result) = ("b64", "b64");
        let statements = text.split("; ").map(|statement| {
            let (mnemonic, operands) = statement.split_once(' ').unwrap();
            let types = Vec::from_iter(mnemonic.split('.').filter(|word| class(word).is_some()));
            let register = |operand: &str| {
                let index = ["D", "A", "B", "C"].iter().position(|it| *it == operand)?;
                (result, source) = (types[0], types[types.len() - 1]);
                Some(format!(
                    "{}{index}",
                    class(if index == 0 { result } else { source })?
                ))
            };
            let (operands, mut register) = (operands.split(", "), register);
            let operands = Vec::from_iter(operands.map(|it| register(it).unwrap_or(it.into())));
            format!("{mnemonic} {};", operands.join(", "))
        });
        Self {
            text: statements.collect(),
            source: source.into(),
            result: result.into(),
        }
    }

    /// Whether it uses nothing but its operands.
    fn is_pure(&self) -> bool {
        !["[", "%", "sync", "bar."]
            .iter()
            .any(|part| self.text.contains(part))
    }

    fn is_nan(&self, [result, _]: Outcome) -> bool {
        let halves = [result & 0xFFFF, result >> 16];
        self.result.contains('f')
            && (result == u64::MAX || self.result.ends_with("x2") && halves.contains(&0xFFFF))
    }

    /// Code from the operands in `d1` to `d3` to the outcome in `d0` and `d4`.
    fn code(&self) -> String {
        let narrow = |at| {
            format!(
                "cvt.u32.u64 r{at}, d{at}; cvt.u16.u64 h{at}, d{at};
                and.b32 r0, r{at}, 1; setp.ne.u32 p{at}, r0, 0;"
            )
        };
        format!(
            "{} mov.b64 d0, 0; mov.b32 r0, 0; mov.b32 r4, 0; mov.b16 h0, 0; mov.pred p0, 0; mov.pred p4, 0;
            {}
            cvt.u64.u32 d4, r0; xor.b64 d0, d0, d4; cvt.u64.u16 d4, h0; xor.b64 d0, d0, d4;
            selp.b16 h0, 1, 0, p0; selp.b16 h4, 1, 0, p4; mov.b32 r0, {{h0, h4}}; mov.b64 d4, {{r4, r0}};",
            [1, 2, 3].map(narrow).concat(),
            self.text
        )
    }

    fn kernel(&self, index: usize) -> String {
        format!(
            ".visible .entry k{index}(.param .u64 input, .param .u64 output) {{
                {REGISTERS} .shared .u64 words[64];
                ld.param.u64 in, [input]; ld.param.u64 out, [output];
                mov.u32 r0, %ctaid.x; mov.u32 r1, %tid.x; mad.lo.u32 r0, r0, 64, r1;
                mad.wide.u32 in, r0, 24, in; mad.wide.u32 out, r0, 16, out;
                mov.u32 own, words; mad.lo.u32 own, r1, 8, own;
                ld.global.u64 d1, [in]; ld.global.u64 d2, [in+8]; ld.global.u64 d3, [in+16];
                {}
                st.global.v2.u64 [out], {{d0, d4}};
            }}\n",
            self.code()
        )
    }

    /// Code that returns unless these operands have this outcome.
    fn check(&self, operands: [u64; 3], [first, second]: Outcome) -> String {
        let set = |(at, value): (usize, u64)| {
            let (word, half, bit) = (value as i32, value as i16, value & 1);
            format!(
                "mov.b64 d{at}, {value:#x}; mov.b32 r{at}, {word}; mov.b16 h{at}, {half}; mov.pred p{at}, {bit};"
            )
        };
        let test = |(register, test): (&str, String)| self.text.contains(register).then_some(test);
        let tests = [
            ("d0", format!("setp.ne.b64 p1, d0, {first:#x}; @p1 ret;")),
            (
                "r0",
                format!("setp.ne.b32 p1, r0, {}; @p1 ret;", first as i32),
            ),
            (
                "h0",
                format!("setp.ne.b16 p1, h0, {}; @p1 ret;", first as i16),
            ),
            (
                "p0",
                format!("@{}p0 ret;", ["", "!"][(second >> 32 & 1) as usize]),
            ),
            (
                "p4",
                format!("@{}p4 ret;", ["", "!"][(second >> 48) as usize]),
            ),
        ];
        let tests = String::from_iter(tests.into_iter().filter_map(test));
        String::from_iter((1..).zip(operands).map(set)) + &self.text + &tests + "\n"
    }

    fn print_differences(&self, real: &[Outcome], simulated: &[Outcome]) -> usize {
        let cases = inputs(&self.source).into_iter().zip(real).zip(simulated);
        let differences = Vec::from_iter(cases.filter(|((_, real), ours)| real != ours));
        for ((input, real), ours) in differences.iter().step_by(differences.len() / 8 + 1) {
            println!(
                "`{}` of {input:x?} is {real:x?}, but simulated {ours:x?}",
                self.text
            );
        }
        differences.len()
    }
}

/// The prefix of the registers that hold a type.
fn class(ty: &str) -> Option<char> {
    match ty.trim_start_matches(['u', 's', 'b', 'f']) {
        "pred" => Some('p'),
        "8" | "16" => Some('h'),
        "32" | "16x2" => Some('r'),
        "64" => Some('d'),
        _ => None,
    }
}
