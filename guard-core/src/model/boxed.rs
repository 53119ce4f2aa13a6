//! Models behind a pointer.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use super::call::{Call, Reply};
use super::chain::Chain;
use super::client::{AsyncModel, Model, Sink};
use super::error::ModelError;
use super::info::ModelInfo;
use super::timeout::call_with_timeout;

type PendingReply<'a> = Pin<Box<dyn Future<Output = Result<Reply, ModelError>> + Send + 'a>>;

/// Any [`AsyncModel`], as one type. It is a blocking [`Model`] too, and clones share the model.
#[derive(Clone)]
pub struct BoxedModel(Arc<dyn DynModel>);

/// Dyn-compatible form of [`AsyncModel`].
trait DynModel: Send + Sync {
    fn call_boxed<'a>(&'a self, call: &'a Call, sink: &'a mut dyn Sink) -> PendingReply<'a>;
    fn get_info(&self) -> ModelInfo;
}

impl<M: AsyncModel + Send> DynModel for M {
    fn call_boxed<'a>(&'a self, call: &'a Call, sink: &'a mut dyn Sink) -> PendingReply<'a> {
        Box::pin(self.call(call, sink))
    }

    fn get_info(&self) -> ModelInfo {
        self.info()
    }
}

impl BoxedModel {
    /// Erases the type of `model`.
    pub fn new(model: impl AsyncModel + Send + 'static) -> Self {
        Self(Arc::new(model))
    }
}

impl fmt::Debug for BoxedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BoxedModel").field(&self.0.get_info().label()).finish()
    }
}

impl AsyncModel for BoxedModel {
    async fn call(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        self.0.call_boxed(call, sink).await
    }

    fn info(&self) -> ModelInfo {
        self.0.get_info()
    }
}

/// Implements `AsyncModel` for a pointer to one. An implementation for every reference would overlap that for closures.
macro_rules! implement_pointer_model {
    ($(impl[$($generics:tt)*] $pointer:ty;)*) => {$(
        impl<$($generics)*> AsyncModel for $pointer {
            fn call(&self, call: &Call, sink: &mut dyn Sink) -> impl Future<Output = Result<Reply, ModelError>> + Send {
                AsyncModel::call(&**self, call, sink)
            }

            fn info(&self) -> ModelInfo {
                AsyncModel::info(&**self)
            }
        }
    )*};
}
#[cfg(any(feature = "http", feature = "testing"))]
pub(crate) use implement_pointer_model;

implement_pointer_model! {
    impl[M: AsyncModel + Send] Arc<M>;
    impl[] &BoxedModel;
    impl[A: AsyncModel, B: AsyncModel] &Chain<A, B>;
}

/// Implements `Model` by blocking on the type's `AsyncModel` implementation.
macro_rules! implement_blocking_model {
    ($(impl[$($generics:tt)*] $model:ty;)*) => {$(
        impl<$($generics)*> Model for $model {
            fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
                pollster::block_on(call_with_timeout(&*self, call, sink))
            }

            fn info(&self) -> ModelInfo {
                AsyncModel::info(self)
            }
        }
    )*};
}

implement_blocking_model! {
    impl[] BoxedModel;
    impl[M: AsyncModel + Send] Arc<M>;
}

macro_rules! implement_boxed_model {
    ($($model:ty),*) => {$(
        impl Model for Box<$model> {
            fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
                (**self).call(call, sink)
            }

            fn info(&self) -> ModelInfo {
                (**self).info()
            }
        }
    )*};
}

implement_boxed_model!(dyn Model + '_, dyn Model + Send + '_);
