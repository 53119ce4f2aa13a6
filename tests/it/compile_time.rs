//! Compile-fail tests: each case in `tests/ui` produces exactly one error, with a span in user code.

#[test]
fn each_ui_case_reports_one_error() {
    let ui_directory = concat!(env!("CARGO_MANIFEST_DIR"), "/ui");
    drop({
        let cases = trybuild::TestCases::new();
        cases.compile_fail("ui/*.rs");
        cases
    });
    for path in std::fs::read_dir(ui_directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "stderr")
    {
        let error_count =
            std::fs::read_to_string(&path).unwrap().lines().filter(|line| line.starts_with("error")).count();
        assert_eq!(error_count, 1, "{}", path.display());
    }
}
