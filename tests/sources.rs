//! Rules that the crate's source keeps: the order of its layers, and messages in ASCII.

use std::fs;
use std::path::{Path, PathBuf};

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file below `folder`, as its path within src and its code.
fn files(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => files(&path),
        Some(extension) if extension == "rs" => {
            vec![(path.strip_prefix(src()).unwrap().to_owned(), code(&path))]
        }
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
}

/// A file without its comments.
fn code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

/// What `code` names in the crate's root, from a module that lies `depth` below it.
fn roots(code: &str, depth: usize) -> Vec<String> {
    let first_name = |path: &str| {
        let mut names = path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_');
        names.next().unwrap().to_owned()
    };
    let mut names = Vec::new();
    for prefix in ["crate::".to_owned(), "super::".repeat(depth)] {
        for path in code.split(&prefix).skip(1) {
            let Some(group) = path.strip_prefix('{') else {
                names.push(first_name(path));
                continue;
            };
            let mut nesting = 0;
            for (at, c) in path.char_indices() {
                nesting += i32::from(c == '{') - i32::from(c == '}');
                match c {
                    _ if nesting == 0 => break,
                    '{' | ',' if nesting == 1 && !group[at..].trim_start().starts_with('}') => {
                        names.push(first_name(&group[at..]));
                    }
                    _ => {}
                }
            }
        }
    }
    names
}

#[test]
fn each_layer_imports_only_from_those_before_it() {
    let lib = code(&src().join("lib.rs"));
    let layers: Vec<&str> =
        lib.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';')).collect();
    assert!(layers.len() > 10);
    let mut faults = Vec::new();
    for (path, code) in files(&src()).into_iter().filter(|file| file.0 != Path::new("lib.rs")) {
        let module = path.with_extension("");
        let parts: Vec<_> = module.iter().filter(|&part| part != "mod").collect();
        let own = layers.iter().position(|&layer| layer == parts[0]).expect("a layer of lib.rs");
        // Unit tests lie one module deeper than their file.
        let (main, tests) = code.split_once("mod tests {").unwrap_or((&code, ""));
        for name in [roots(main, parts.len()), roots(tests, parts.len() + 1)].concat() {
            // The root's re-exports come from any layer, so they count as the last.
            let used = layers.iter().position(|&layer| layer == name).unwrap_or(layers.len() - 1);
            if used > own {
                faults.push(format!("{} uses crate::{name}", path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn each_form_of_import_is_seen() {
    assert_eq!(roots("use crate::path::Options;", 2), ["path"]);
    assert_eq!(roots("let n = crate::path::MAX_LAMBDAS;", 2), ["path"]);
    assert_eq!(roots("use crate::{\n  cv::{Fold, Split},\n  Path,\n};", 2), ["cv", "Path"]);
    assert_eq!(roots("use super::Term; use super::super::cv::Fold;", 2), ["cv"]);
    assert_eq!(roots("use crate::*;", 2), [""]);
}

#[test]
fn messages_are_ascii() {
    for (path, code) in files(&src()) {
        assert_eq!(code.lines().find(|line| !line.is_ascii()), None, "in {}", path.display());
    }
}
