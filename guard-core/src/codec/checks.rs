//! The supported signatures of a business check.

use std::borrow::Borrow;

use crate::diagnostics::{Fault, IntoFaults};

/// A check on a value of type `T` that may take the context `C` as a second argument.
#[diagnostic::on_unimplemented(
    message = "this function cannot check a `{T}`",
    note = "a check is `fn(&Value) -> Result<(), Fault>` or `fn(&Value, &Context) -> Result<(), Fault>`"
)]
pub trait Check<T, C, Marker> {
    fn run(self, value: &T, context: &C) -> Vec<Fault>;
}

#[diagnostic::do_not_recommend]
impl<T: Borrow<A>, C, A: ?Sized, R: IntoFaults, F: FnOnce(&A) -> R> Check<T, C, fn(&A) -> R> for F {
    fn run(self, value: &T, _: &C) -> Vec<Fault> {
        self(value.borrow()).into_faults()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Borrow<A>, C, A: ?Sized, R: IntoFaults, F: FnOnce(&A, &C) -> R> Check<T, C, fn(&A, &C) -> R> for F {
    fn run(self, value: &T, context: &C) -> Vec<Fault> {
        self(value.borrow(), context).into_faults()
    }
}
