//! Templates. The only module that knows Tera.
//!
//! Text from logs and catalogs enters as values, never as template source, so it is never run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use tera::{Context, ErrorKind, Tera};
use toolhone_base::{Code, Error, Result};
use toolhone_core::drafts::{Render, check_templates};
use toolhone_core::pattern;
use toolhone_workspace::{Folders, files};

macro_rules! built_in {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../templates/", $name)))),+] };
}

const BUILT_IN: &[(&str, &str)] = &built_in!(
    "use-cases.tera",
    "contrast.tera",
    "metaphor.tera",
    "occasions.tera",
    "preference.tera",
    "closing.tera",
    "discovery.tera",
    "report.html.tera"
);

const HINT: &str = "Correct the template, or delete it to use the built-in one";

pub struct Templates {
    tera: Tera,
    folder: PathBuf,
}

impl Templates {
    /// The built-in templates, each replaced by the workspace's file of the same name.
    pub fn load(folders: &Folders) -> Result<Self> {
        let folder = folders.templates.clone();
        let mut sources: BTreeMap<String, String> =
            BUILT_IN.iter().map(|&(name, source)| (name.into(), source.into())).collect();
        for path in
            files::entries(&folder)?.iter().filter(|path| files::has_extension(path, "tera"))
        {
            sources.insert(
                path.file_name().unwrap_or_default().to_string_lossy().into(),
                files::read_text(path)?,
            );
        }
        let mut templates = Templates { tera: Tera::new(), folder: folders.show(&folder).into() };
        templates.tera.autoescape_on([".html.tera"]);
        templates
            .tera
            .add_raw_templates(sources)
            .map_err(|cause| templates.explain(&cause, None))?;
        Ok(templates)
    }

    /// The same, once it is known that drafts can be written with them.
    pub fn for_drafts(folders: &Folders) -> Result<Self> {
        let templates = Templates::load(folders)?;
        check_templates(&templates).map(|()| templates)
    }

    fn explain(&self, cause: &tera::Error, rendering: Option<&str>) -> Error {
        let (message, file, line) = match cause.kind() {
            ErrorKind::SyntaxError(report) | ErrorKind::RenderingError(report) => (
                report.message().to_owned(),
                Some(report.filename().to_owned()),
                Some(report.span().start_line),
            ),
            // Some faults come only as a drawn report, with the place after an arrow.
            _ => {
                let report = cause.to_string();
                let place = pattern!(r"--> ([^:\n]+):([0-9]+)").captures(&report);
                let message = report
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
                    .to_owned();
                (
                    message,
                    place.as_ref().map(|place| place[1].to_owned()),
                    place.and_then(|place| place[2].parse().ok()),
                )
            }
        };
        self.refusal(file.as_deref().or(rendering).unwrap_or_default(), line, &message)
    }
}

impl Render for Templates {
    fn render(&self, name: &str, values: &Value) -> Result<String> {
        let context = Context::from_serialize(values).map_err(Error::internal)?;
        self.tera.render(name, &context).map_err(|cause| self.explain(&cause, Some(name)))
    }

    fn refusal(&self, name: &str, line: Option<usize>, message: &str) -> Error {
        Error::new(Code::BadTemplate, message, HINT).at(&self.folder.join(name), line)
    }
}
