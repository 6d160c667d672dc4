//! A fault, with its place and its remedy.

use schemars::JsonSchema;
use serde::Serialize;
use toolhone_base::ToolId;

/// `docs/cards.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Lint {
    CardOverBudget,
    CatalogOverBudget,
    StaleDocsRef,
    Drift,
    MissingPurpose,
    UnclearPurpose,
    UndocumentedParameter,
    TooAlike,
    NameLimit,
    DescriptionLimit,
    HiddenCharacters,
    PlantedInstruction,
    Manifest,
    FewExamples,
    FrontMatter,
    LostRequests,
    StolenRequests,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    pub code: Lint,
    pub tool: Option<ToolId>,
    pub path: String,
    pub line: Option<usize>,
    pub message: String,
    pub fix: String,
}

/// A fault before it is given a place.
pub struct Fault {
    code: Lint,
    message: String,
    fix: String,
}

impl Lint {
    pub fn fault(self, message: impl Into<String>, fix: impl Into<String>) -> Fault {
        Fault { code: self, message: message.into(), fix: fix.into() }
    }
}

impl Fault {
    pub fn at(self, tool: Option<&ToolId>, path: String, line: Option<usize>) -> Finding {
        let Fault { code, message, fix } = self;
        Finding { code, tool: tool.cloned(), path, line, message, fix }
    }
}
