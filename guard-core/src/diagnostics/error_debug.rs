//! `Debug` for error types.

/// Implements `Debug` as the name of the type and its message, since `?` in `main` prints `Debug`.
macro_rules! implement_error_debug {
    ($error:ident) => {
        impl std::fmt::Debug for $error {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({self})", stringify!($error))
            }
        }
    };
}

pub(crate) use implement_error_debug;
