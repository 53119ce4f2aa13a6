//! `Tools`: a set of tools, with its permission checks and limits.

use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use super::catalog::Catalog;
use super::invocation::ToolInvocation;
use crate::codec::kind::Supplied;
use crate::contract::{Contract, LlmOutput};
use crate::diagnostics::{Fault, IntoFaults};

type PendingFaults = Pin<Box<dyn Future<Output = Vec<Fault>> + Send>>;
type Callback<'a, C, R> = Box<dyn Fn(&ToolInvocation<C>) -> R + Send + Sync + 'a>;

/// The tools that a model may call, for [`Ask::tools`](crate::Ask::tools). A call of one is a `C`.
#[must_use]
pub struct Tools<'a, C> {
    pub(super) catalog: Catalog<'a, C>,
    pub(super) permission_checks: Vec<Callback<'a, C, PendingFaults>>,
    pub(super) approval_conditions: Vec<Callback<'a, C, bool>>,
    pub(super) repeat_conditions: Vec<Callback<'a, C, bool>>,
    pub(super) max_turns: usize,
    pub(super) max_calls_per_turn: usize,
    pub(super) max_output_bytes: usize,
    pub(super) timeout: Duration,
}

impl<'a, C: LlmOutput> Tools<'a, C> {
    /// Offers each variant of the contract's enum as a tool.
    pub fn new<S: Supplied>(contract: &Contract<'a, C, S>) -> Self {
        Self::from_contracts(vec![contract.to_ready()])
    }

    pub(super) fn from_contracts(contracts: Vec<Contract<'a, C>>) -> Self {
        Self {
            catalog: Catalog::new(contracts),
            permission_checks: Vec::new(),
            approval_conditions: Vec::new(),
            repeat_conditions: Vec::new(),
            max_turns: 10,
            max_calls_per_turn: 32,
            max_output_bytes: 32 << 10,
            timeout: Duration::from_secs(60),
        }
    }

    /// Enables the [lenient](Contract::lenient) repairs for the arguments.
    pub fn lenient(mut self) -> Self {
        self.catalog.contracts = self.catalog.contracts.into_iter().map(Contract::lenient).collect();
        self
    }

    /// Adds an async permission check. [`Fault::retry`] refuses the call and tells the model why. [`Fault::stop`] ends
    /// the loop before any call of that turn runs.
    pub fn check<Fut>(mut self, check: impl Fn(&ToolInvocation<C>) -> Fut + Send + Sync + 'a) -> Self
    where
        Fut: Future<Output: IntoFaults> + Send + 'static,
    {
        self.permission_checks.push(Box::new(move |invocation| {
            let pending = check(invocation);
            Box::pin(async move { pending.await.into_faults() })
        }));
        self
    }

    /// Adds a synchronous permission check.
    pub fn check_now<R: IntoFaults>(self, check: impl Fn(&ToolInvocation<C>) -> R + Send + Sync + 'a) -> Self {
        self.check(move |invocation| std::future::ready(check(invocation).into_faults()))
    }

    /// Pauses the loop before a permitted call for which `condition` is true.
    pub fn require_approval(mut self, condition: impl Fn(&ToolInvocation<C>) -> bool + Send + Sync + 'a) -> Self {
        self.approval_conditions.push(Box::new(condition));
        self
    }

    /// Lets a call for which `condition` is true run again with the same arguments, as a lookup may.
    pub fn repeatable(mut self, condition: impl Fn(&ToolInvocation<C>) -> bool + Send + Sync + 'a) -> Self {
        self.repeat_conditions.push(Box::new(condition));
        self
    }

    /// Sets the maximum number of turns with tool calls: 10 by default.
    pub fn max_turns(self, max_turns: usize) -> Self {
        Self { max_turns, ..self }
    }

    /// Sets the number of calls of one turn after which the rest are refused: 32 by default.
    pub fn max_calls_per_turn(self, max_calls_per_turn: usize) -> Self {
        Self { max_calls_per_turn, ..self }
    }

    /// Sets the size at which a result is truncated: 32 KiB by default.
    pub fn max_output_bytes(self, max_output_bytes: usize) -> Self {
        Self { max_output_bytes, ..self }
    }

    /// Sets the timeout of each tool call and each permission check: 60 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl<C> fmt::Debug for Tools<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tools").field("max_turns", &self.max_turns).finish_non_exhaustive()
    }
}
