//! Rules for times without a UTC offset, for which JSON Schema has no format.

use crate::rules::Rules;
use crate::rules::pattern::Pattern;

static TIME_PATTERN: Pattern = Pattern::with_layout(r"^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?$", "hh:mm:ss");
static DATE_TIME_PATTERN: Pattern =
    Pattern::with_layout(r"^\d{4}-\d\d-\d\dT([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?$", "YYYY-MM-DDThh:mm:ss");

pub(super) const TIME: Rules = Rules::NONE.with_predicates(const { &[&TIME_PATTERN] });
pub(super) const DATE_TIME: Rules = Rules::NONE.with_predicates(const { &[&DATE_TIME_PATTERN] });
