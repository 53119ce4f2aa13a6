//! Runs the checks that were registered on the request, and applies their result.

use super::state::{Session, State};
use crate::contract::LlmOutput;
use crate::diagnostics::{Category, Fault};
use crate::model::run_with_timeout;
use crate::parse::Finish;
use crate::retry::audit::Reason;
use crate::retry::outcome::{FallbackSource, Verdict};

impl<T: LlmOutput> Session<'_, T> {
    /// Completes [`Step::Check`](crate::Step::Check) with the `faults` of the driver's own checks, if any, and
    /// blocks while the checks registered on the [`Ask`](crate::Ask) run.
    pub fn checked(&mut self, faults: Vec<Fault>) {
        pollster::block_on(self.checked_async(faults));
    }

    /// Async equivalent of [`checked`](Self::checked).
    pub async fn checked_async(&mut self, mut faults: Vec<Fault>) {
        // A fallback is often needed because the deadline has passed, and must still be checked.
        let timeout =
            Some(self.remaining_time()).filter(|remaining| !remaining.is_zero()).unwrap_or(self.guard.call_timeout);
        for index in 0..self.checks.len() {
            let Some(pending) = self.candidate().map(&self.checks[index]) else { break };
            let Some(check_faults) = run_with_timeout(timeout, pending).await else {
                return self.apply_check_timeout();
            };
            if !check_faults.is_empty() {
                faults.extend(check_faults);
                break;
            }
        }
        self.apply_check_faults(faults);
    }

    fn apply_check_faults(&mut self, faults: Vec<Fault>) {
        self.last_errors.check_error = faults.iter().find_map(Fault::get_source);
        self.state = match std::mem::replace(&mut self.state, State::Consumed) {
            State::Passed(accepted, attempt, reply) if faults.is_empty() => {
                self.check_confidence(accepted, attempt, reply)
            }
            State::Passed(accepted, attempt, reply) => self.handle_rejection(
                attempt,
                self.contract.make_fault_rejection(faults, &accepted.value),
                reply,
                &Finish::Stop,
            ),
            State::FallingBack(value, source, category, reason) if faults.is_empty() => {
                let name = if source == FallbackSource::Default { "default" } else { "last_good" };
                self.fail(category, reason, Some(name), |failure| Verdict::Fallback { value, source, failure })
            }
            State::FallingBack(.., category, reason) => self.fail(category, reason, Some("refused"), Verdict::Failed),
            other => other,
        };
    }

    /// Stops a request whose checks exceeded the deadline.
    fn apply_check_timeout(&mut self) {
        match std::mem::replace(&mut self.state, State::Consumed) {
            State::Passed(_, mut attempt, _) => {
                attempt.category = Some(Category::BudgetExhausted);
                self.state = self.stop(attempt, Category::BudgetExhausted, Reason::Deadline);
            }
            other => {
                self.state = other;
                self.apply_check_faults(vec![Fault::stop("the check timed out")]);
            }
        }
    }
}
