//! The list of backends, as the macros that every handle is built from.

/// Declares a private enum that holds one backend's version of a handle.
macro_rules! per_backend {
    ($(#[$meta:meta])* $name:ident $(<$generic:ident>)? { cuda: $cuda:ty, hsa: $hsa:ty, ze: $ze:ty, cpu: $cpu:ty $(,)? }) => {
        $(#[$meta])*
        pub(crate) enum $name $(<$generic>)? {
            #[cfg(feature = "cuda")]
            Cuda($cuda),
            #[cfg(feature = "hsa")]
            Hsa($hsa),
            #[cfg(feature = "ze")]
            Ze($ze),
            #[cfg(feature = "cpu")]
            Cpu($cpu),
        }
    };
}

/// Evaluates one expression on whichever backend's handle the enum holds. With `-> Other`, the
/// result goes into the same backend's variant of that enum.
macro_rules! dispatch {
    ($value:expr, $name:ident($inner:pat) => $body:expr) => {
        match $value {
            #[cfg(feature = "cuda")]
            $name::Cuda($inner) => $body,
            #[cfg(feature = "hsa")]
            $name::Hsa($inner) => $body,
            #[cfg(feature = "ze")]
            $name::Ze($inner) => $body,
            #[cfg(feature = "cpu")]
            $name::Cpu($inner) => $body,
        }
    };
    ($value:expr, $name:ident($inner:pat) -> $other:ident => $body:expr) => {
        match $value {
            #[cfg(feature = "cuda")]
            $name::Cuda($inner) => $other::Cuda($body),
            #[cfg(feature = "hsa")]
            $name::Hsa($inner) => $other::Hsa($body),
            #[cfg(feature = "ze")]
            $name::Ze($inner) => $other::Ze($body),
            #[cfg(feature = "cpu")]
            $name::Cpu($inner) => $other::Cpu($body),
        }
    };
}

/// Like `dispatch!`, for two handles that must be of one backend.
macro_rules! dispatch_pair {
    ($values:expr, ($first:ident($a:pat), $second:ident($b:pat)) => $body:expr, else $mismatch:literal) => {
        match $values {
            #[cfg(feature = "cuda")]
            ($first::Cuda($a), $second::Cuda($b)) => $body,
            #[cfg(feature = "hsa")]
            ($first::Hsa($a), $second::Hsa($b)) => $body,
            #[cfg(feature = "ze")]
            ($first::Ze($a), $second::Ze($b)) => $body,
            #[cfg(feature = "cpu")]
            ($first::Cpu($a), $second::Cpu($b)) => $body,
            #[allow(unreachable_patterns, reason = "there may be only one backend")]
            _ => Err($crate::Error::new(
                $crate::ErrorKind::InvalidInput,
                $mismatch,
            )),
        }
    };
}

/// Defines the methods that hand out the backend's object, which is in `self.$field`.
macro_rules! backend_accessors {
    ($field:tt: $name:ident { cuda: $cuda:ty, hsa: $hsa:ty, ze: $ze:ty, cpu: $cpu:ty $(,)? }) => {
        backend_accessors!(@ $field, $name::Cuda, "cuda", as_cuda, $cuda);
        backend_accessors!(@ $field, $name::Hsa, "hsa", as_hsa, $hsa);
        backend_accessors!(@ $field, $name::Ze, "ze", as_ze, $ze);
        backend_accessors!(@ $field, $name::Cpu, "cpu", as_cpu, $cpu);
    };
    (@ $field:tt, $name:ident::$variant:ident, $feature:literal, $method:ident, $backend:ty) => {
        #[doc = concat!("The `", $feature, "` backend's own object, if this is one of its.")]
        #[cfg(feature = $feature)]
        pub fn $method(&self) -> Option<&$backend> {
            match &self.$field {
                $name::$variant(inner) => Some(inner),
                #[allow(unreachable_patterns, reason = "there may be only one backend")]
                _ => None,
            }
        }
    };
}
