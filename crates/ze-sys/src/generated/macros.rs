// Written by `cargo xtask regen-bindings`. Do not edit.

//! The macros that the generated declarations are written in.

/// Declares a C enum as a newtype, since a driver may return values newer than its header.
macro_rules! enumeration {
    ($(#[$attribute:meta])* $name:ident: $repr:ty { $($constant:ident = $value:expr,)* }) => {
        $(#[$attribute])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $repr);

        impl $name {
            $(pub const $constant: Self = Self($value);)*
        }
    };
}

/// Declares a C enum whose values are bits.
macro_rules! flags {
    ($name:ident: $repr:ty { $($constants:tt)* }) => {
        enumeration!($name: $repr { $($constants)* });
        flags!($name, BitOr::bitor, BitOrAssign::bitor_assign, |);
        flags!($name, BitAnd::bitand, BitAndAssign::bitand_assign, &);
        flags!($name, BitXor::bitxor, BitXorAssign::bitxor_assign, ^);

        impl core::ops::Not for $name {
            type Output = Self;

            #[inline]
            fn not(self) -> Self {
                Self(!self.0)
            }
        }
    };
    ($name:ident, $Op:ident::$op:ident, $Assign:ident::$assign:ident, $operator:tt) => {
        impl core::ops::$Op for $name {
            type Output = Self;

            #[inline]
            fn $op(self, other: Self) -> Self {
                Self(self.0 $operator other.0)
            }
        }

        impl core::ops::$Assign for $name {
            #[inline]
            fn $assign(&mut self, other: Self) {
                self.0 = self.0 $operator other.0;
            }
        }
    };
}

/// Declares the enum that the driver's functions return.
macro_rules! status {
    ($name:ident: $repr:ty { $($constant:ident = $value:expr,)* }) => {
        enumeration! {
            /// What a driver call returns.
            #[must_use]
            $name: $repr { $($constant = $value,)* }
        }

        impl $name {
            /// The code's C name, or `None` if the header has no such code. This calls no driver.
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }
    };
}

/// Declares `Api`, the table of the driver's functions.
macro_rules! api {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) $(-> $output:ty)?;)*) => {
        /// The driver's functions, each under the name of its exported symbol.
        ///
        /// A field is `None` if the library lacks that symbol. The default table is empty.
        #[repr(C)]
        #[derive(Clone)]
        #[non_exhaustive]
        pub struct Api {
            $(pub $name: Option<unsafe extern "C" fn($($parameter: $type),*) $(-> $output)?>,)*
        }

        impl Api {
            /// The name of every field, in order.
            pub const SYMBOLS: &[&str] = &[$(stringify!($name)),*];
        }
    };
}
