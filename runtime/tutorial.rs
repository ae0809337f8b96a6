//! The chapters of the tutorial, which starts on the [front page](crate).

// The pages link to each other's files, for those who read them in the repository. Markdown takes the first definition
// of a link, so those in `links.md` send the same links to the modules.
macro_rules! chapters {
    ($($module:ident: $file:literal,)*) => {$(
        #[doc = include_str!("../docs/tutorial/links.md")]
        #[doc = include_str!(concat!("../docs/tutorial/", $file))]
        pub mod $module {}
    )*};
}

chapters! {
    chapter_1_first_kernel: "1-first-kernel.md",
    chapter_2_templates: "2-templates.md",
    chapter_3_fields_and_layouts: "3-fields-and-layouts.md",
    chapter_4_gradients: "4-gradients.md",
    chapter_5_tensors: "5-tensors.md",
    chapter_6_gpus: "6-gpus.md",
    chapter_7_making_it_fast: "7-making-it-fast.md",
}
