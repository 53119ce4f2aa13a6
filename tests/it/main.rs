//! One test binary, with a module for each feature. Tests that need a real server or the shared
//! suites are ignored by default, and `.ci/run` turns them on.

mod agreement;
mod batches;
mod checks;
mod command_line;
mod compile_time;
mod decisions;
mod dialects;
mod facts;
mod fallbacks;
mod feedback;
mod generated_code;
mod lenient;
mod lenient_properties;
mod load;
mod numbers;
mod patches;
mod prompt_truncation;
mod providers;
mod queues;
mod quotations;
mod reader;
mod real_model;
mod recorded_replies;
mod repairs;
mod resource_limits;
mod secret_properties;
mod secrets;
mod shapes;
mod streams;
mod suites;
mod support;
mod telemetry;
mod testing_helpers;
mod tools;
mod versions;
