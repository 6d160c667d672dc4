use super::occasion::Occasion;
use super::{Force, Mention, orders};

/// The compound names that a text orders without a condition.
fn ordered(text: &str) -> Vec<(String, Force)> {
    let firm = orders(text, Mention::opening).into_iter().filter(|order| {
        order.target.name.contains('-') && !matches!(order.occasion, Occasion::When(_))
    });
    firm.map(|order| (order.target.name, order.force)).collect()
}

#[test]
fn orders_are_found_however_they_are_worded() {
    let cases = [
        ("Use the ship-it skill.", Force::Ordered),
        ("Read the diff, then invoke `ship-it`.", Force::Ordered),
        ("## When invoked\n\n1. **ALWAYS invoke the `ship-it` skill:**", Force::Insisted),
        ("You must use the Skill tool with `ship-it`", Force::Insisted),
        ("**REQUIRED SUB-SKILL:** Use ship-it", Force::Insisted),
        ("Launch 2 ship-it agents in parallel.", Force::Ordered),
        ("Use the Task tool with `subagent_type=ship-it` for this.", Force::Ordered),
        ("Use the Task tool to launch the specialised ship-it agent.", Force::Ordered),
        ("Check the user's branch with the ship-it agent", Force::Ordered),
        ("I'll use the ship-it agent for this.", Force::Assigned),
        ("Delegate the whole release to the ship-it agent.", Force::Ordered),
        ("Prepare the release using the ship-it skill", Force::Ordered),
        ("can you run /ship-it on this branch?", Force::Ordered),
        ("why didn't you use ship-it?", Force::Ordered),
        ("Start it:\n```\nTask(subagent_type=\"ship-it\")\n```", Force::Ordered),
        ("A wrapper that invokes the `ship-it` skill.", Force::Assigned),
        ("# Release\n\n## Agent\n\nship-it\n\nCut a release.", Force::Assigned),
        ("# Release\n\n@agent-ship-it cut a release", Force::Assigned),
        ("## Step 2: ship-it agent\nCut a release.", Force::Assigned),
        ("**Skill:** `ship-it`", Force::Assigned),
        ("Use the ship-it agent to check if the branch is ready.", Force::Ordered),
        ("When this command is invoked, use the ship-it agent.", Force::Ordered),
        ("For each package, use the ship-it agent.", Force::Ordered),
        ("Ask ship-it to cut a release.", Force::Ordered),
        ("Hand this off to ship-it and relay its answer.", Force::Ordered),
        ("Kick off the ship-it agent.", Force::Ordered),
        ("get the ship-it agent to cut a release", Force::Ordered),
        ("The `ship-it` agent will cut the release.", Force::Assigned),
        ("## Required skills\n- `ship-it`: cuts releases", Force::Insisted),
        (
            "This command exists so that every release is cut the same way. Use\nthe `ship-it` skill.",
            Force::Ordered,
        ),
    ];
    for (text, force) in cases {
        assert_eq!(ordered(text), [("ship-it".to_owned(), force)], "{text}");
    }
    assert_eq!(ordered("Run `ship-it` and the tag-it skill.").len(), 2);
}

#[test]
fn look_alikes_order_nothing() {
    let texts = [
        "Use the ship-it skill only if it is necessary.",
        "Consider using the ship-it skill.",
        "You can use the ship-it skill.",
        "If the tests pass, run `ship-it`.",
        "If the tests pass:\n- Run `ship-it`",
        "1. When the branch is stale\n   - Use the ship-it skill",
        "Use `ship-it` or `tag-it`.",
        "Do not use the ship-it skill.",
        "Never run /ship-it here",
        "Name a skill, e.g. use `ship-it`.",
        "## Examples\n\nUse the ship-it skill.",
        "## Agents\n- `ship-it`: releases\n- `tag-it`: tags",
        "| Step | Use the ship-it skill |",
        "> Use the ship-it skill",
        "```\nrun ship-it\n```",
        "Fix the typo in the ship-it skill.",
        "Use the ship-it skill as a template for a new one.",
        "Run the ship-it skill's tests.",
        "I use the ship-it skill every day.",
        "We should use ship-it in the README.",
        "should I use ship-it?",
        "Tell the user to run /ship-it.",
        "The crash comes from using the ship-it skill.",
        "<release-steps>\nTag it.\n</release-steps>",
        "# ship-it agent\nYou cut releases.",
        "For large changes, use the ship-it agent.",
        "On failure, use the ship-it agent.",
        "Use the ship-it agent for complex cases.",
        "### With --release\n\nLaunch the ship-it agent.",
        "<!-- Use the ship-it agent. -->",
        "End with: \"All done. Use the ship-it skill next.\"",
        "## Files to edit\n\n- ship-it",
        "add a line to the README: use the ship-it skill to release",
        "Read .claude/skills/ship-it/SKILL.md first.",
    ];
    for text in texts {
        assert_eq!(ordered(text), [], "{text}");
    }
}

#[test]
fn an_order_knows_its_occasion() {
    let occasion = |text| orders(text, Mention::opening).remove(0).occasion;
    let stems = || vec!["releas".to_owned(), "note".to_owned()];
    assert_eq!(occasion("## Rules\nAlways use `ship-it`."), Occasion::Now);
    assert_eq!(occasion("## Release notes\nAlways use `ship-it`."), Occasion::For(stems()));
    assert_eq!(occasion("Use `ship-it` for release notes."), Occasion::For(stems()));
    assert_eq!(
        occasion("Run `ship-it` before every commit."),
        Occasion::Before("git commit".into())
    );
    assert_eq!(occasion("Use `ship-it` instead of `curl`."), Occasion::InsteadOf("curl".into()));
    assert_eq!(
        occasion("Never run `git tag` yourself; use `ship-it`."),
        Occasion::InsteadOf("git tag".into())
    );
    assert_eq!(
        occasion("Before committing release notes, run `ship-it`."),
        Occasion::When(stems())
    );
    for rule in [
        "Always use `ship-it` for commits.",
        "When committing, use `ship-it`.",
        "All commits must go through the `ship-it` skill.",
    ] {
        assert_eq!(occasion(rule).of_rule(), Occasion::Before("git commit".into()), "{rule}");
    }
}
