//! A client's settings, in JSON, JSON with comments, TOML or YAML.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;
use toolhone_base::warnings::OrWarn;
use toolhone_base::{Code, Error, Result};
use toolhone_core::text;
use toolhone_workspace::files;

/// One that is absent or empty is null.
pub fn read_settings(path: &Path) -> Result<Value> {
    let source = files::read_text_if_present(path)?;
    source.map_or(Ok(Value::Null), |source| parse_settings(path, &source))
}

/// A file that the client itself cannot read gives it nothing either.
pub fn settings(path: &Path) -> Value {
    read_settings(path).unwrap_or_default()
}

pub fn read_or_warn(path: &Path) -> Value {
    read_settings(path).or_warn().unwrap_or_default()
}

pub fn parse_settings(path: &Path, source: &str) -> Result<Value> {
    if is_toml(path) {
        return toml::from_str(source).map_err(|cause| {
            unreadable(
                path,
                cause.span().map(|it| text::line_at(source, it.start)),
                cause.message(),
            )
        });
    }
    if files::has_extension(path, "yaml") {
        return serde_saphyr::from_str(source).map_err(|cause| {
            unreadable(
                path,
                cause.location().map(|it| it.line() as usize),
                "this is not valid YAML",
            )
        });
    }
    serde_json::from_str(source)
        .or_else(|_| Ok(json_tree(path, source)?.to_serde_value().unwrap_or_default()))
}

pub fn is_toml(path: &Path) -> bool {
    files::has_extension(path, "toml")
}

pub fn unreadable(path: &Path, line: Option<usize>, cause: &str) -> Error {
    let hint = "Correct the file; it was left as it is";
    Error::new(Code::BadFile, text::one_line(cause), hint).at(path, line)
}

pub fn json_tree(path: &Path, source: &str) -> Result<CstRootNode> {
    CstRootNode::parse(source, &ParseOptions::default())
        .map_err(|cause| unreadable(path, Some(cause.line_display()), &cause.kind().to_string()))
}
