//! Compiles and runs every Rust example in the manual.

macro_rules! doctest_pages {
    ($($name:ident $path:literal)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

doctest_pages! {
    readme "../README.md"
    readme_zh_cn "../README.zh-CN.md"
    accuracy "../docs/accuracy.md"
    attributes "../docs/attributes.md"
    batches "../docs/batches.md"
    models "../docs/models.md"
    retry_loop "../docs/loop.md"
    providers "../docs/providers.md"
    reading "../docs/reading.md"
    schemas "../docs/schemas.md"
    streaming "../docs/streaming.md"
    tools "../docs/tools.md"
}
