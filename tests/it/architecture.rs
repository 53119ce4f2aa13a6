//! The imports of the library and the derive have no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::{Item, UseTree, Visibility};

/// Each directory of the library imports only those before it.
const LAYERS: &str = "diagnostics json rules schema codec impls dynamic parse stream contract model retry workflow providers batch queue cli testing";

type Graph = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

/// Collects the files that `tree` imports from. `module` is a path without an extension.
fn resolve_imports(tree: &UseTree, root: &Path, module: &Path, targets: &mut BTreeSet<PathBuf>) {
    let is_module = |path: &Path| path.is_dir() || path.with_extension("rs").is_file();
    match tree {
        UseTree::Path(path) if path.ident == "crate" => resolve_imports(&path.tree, root, root, targets),
        UseTree::Path(path) if path.ident == "super" => {
            resolve_imports(&path.tree, root, module.parent().unwrap(), targets)
        }
        UseTree::Path(path) if is_module(&module.join(path.ident.to_string())) => {
            resolve_imports(&path.tree, root, &module.join(path.ident.to_string()), targets);
        }
        UseTree::Group(group) => group.items.iter().for_each(|tree| resolve_imports(tree, root, module, targets)),
        UseTree::Name(name) if is_module(&module.join(name.ident.to_string())) => {
            targets.insert(module.join(name.ident.to_string()));
        }
        _ => _ = targets.insert(module.to_owned()),
    }
}

/// A directory depends on each of its files, so a file that imports from its own `mod.rs` is a cycle.
fn add_module(root: &Path, module: &Path, graph: &mut Graph) {
    let file_name = if module == root { "lib.rs" } else { "mod.rs" };
    let path = if module.is_dir() { module.join(file_name) } else { module.with_extension("rs") };
    let mut targets = BTreeSet::new();
    for item in syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap().items {
        match item {
            Item::Mod(child) if child.content.is_none() => {
                add_module(root, &module.join(child.ident.to_string()), graph);
                targets.insert(module.join(child.ident.to_string()));
            }
            Item::Use(import) if matches!(import.vis, Visibility::Inherited) => {
                resolve_imports(&import.tree, root, module, &mut targets)
            }
            _ => {}
        }
    }
    // Imports of other crates resolve to the module itself.
    targets.remove(module);
    graph.insert(module.to_owned(), targets);
}

fn read_import_graph(package: &str) -> (PathBuf, Graph) {
    let (root, mut graph) = (Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(package).join("src"), Graph::new());
    add_module(&root, &root, &mut graph);
    (root, graph)
}

#[test]
fn imports_have_no_cycle() {
    for package in ["guard-core", "guard-derive"] {
        let (_, mut graph) = read_import_graph(package);
        assert!(graph.len() > 10);
        while let Some(leaf) =
            graph.keys().find(|module| graph[*module].iter().all(|target| !graph.contains_key(target)))
        {
            graph.remove(&leaf.clone());
        }
        assert!(graph.is_empty(), "these modules are in a cycle, or import one: {:#?}", graph.keys());
    }
}

#[test]
fn directories_import_only_lower_layers() {
    let (root, graph) = read_import_graph("guard-core");
    let find_layer = |module: &Path| {
        let directory = module.strip_prefix(&root).unwrap().iter().next()?;
        Some(LAYERS.split(' ').position(|layer| directory == layer).expect("the directory is in LAYERS"))
    };
    for (module, targets) in graph.iter().filter(|(module, _)| **module != root) {
        for target in targets {
            assert!(find_layer(target) <= find_layer(module), "{} imports {}", module.display(), target.display());
        }
    }
}
