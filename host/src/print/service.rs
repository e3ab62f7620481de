//! Tokens, proposals, versions of the rules, jobs and disputes.

use super::page::or_blank;
use super::{Grid, Page, Printable};
use crate::app::Issued;
use crate::app::approval::Review;
use crate::app::disputes::Dispute;
use crate::app::jobs::Job;
use crate::app::proposals::{Proposal, Proposed, Standing};
use crate::app::rules::RuleVersion;
use crate::auth::Token;
use crate::jobs::name;

/// Prints one, or a list, as the same table.
macro_rules! listed {
    ($type:ty, $headings:expr, $keys:expr, $row:expr) => {
        impl Printable for Vec<$type> {
            fn page(&self, page: &mut Page) {
                page.grid(&Grid::new($headings, self.iter().map($row)));
            }

            fn grid(&self) -> Grid {
                Grid::new($keys, self.iter().map($row))
            }
        }

        impl Printable for $type {
            fn page(&self, page: &mut Page) {
                vec![self.clone()].page(page);
            }

            fn grid(&self) -> Grid {
                vec![self.clone()].grid()
            }
        }
    };
}

listed!(
    Token,
    ["Id", "Name", "Roles", "Cost center", "Expires", "Issued by"],
    ["id", "name", "roles", "cost_center", "expires_at", "created_by"],
    |token| {
        let roles: Vec<_> = token.roles.iter().map(|role| role.name()).collect();
        let expires =
            if token.revoked { "revoked".to_owned() } else { token.expires_at.to_string() };
        [
            token.id.to_string(),
            token.name.clone(),
            roles.join(" "),
            or_blank(&token.cost_center),
            expires,
            token.created_by.clone(),
        ]
    }
);

listed!(
    Proposal,
    ["Proposal", "State", "By", "Changes", "Reason", "Decided by"],
    ["id", "state", "proposer", "changes", "reason", "decided_by"],
    |it| [
        it.id.to_string(),
        name(&it.state),
        it.proposer.clone(),
        it.changes.clone(),
        it.reason.clone(),
        or_blank(&it.decided_by)
    ]
);

listed!(
    Job,
    ["Job", "Kind", "State", "By", "Started", "Note"],
    ["id", "kind", "state", "actor", "created_at", "note"],
    |job| {
        let note =
            job.errors.first().map_or_else(|| job.progress.doing.clone(), ToString::to_string);
        [
            job.id.to_string(),
            name(&job.task),
            name(&job.state),
            job.actor.clone(),
            job.created_at.to_string(),
            note,
        ]
    }
);

listed!(
    Dispute,
    [
        "Dispute",
        "State",
        "Period",
        "Cost center",
        "Line",
        "#Amount",
        "Reason",
        "Decision",
        "#Credited",
        "In"
    ],
    [
        "id",
        "state",
        "period",
        "cost_center",
        "line",
        "#amount",
        "reason",
        "decision",
        "#credited",
        "credited_in"
    ],
    |it| {
        let Dispute { cost_center, line, amount, reason, .. } = it.clone();
        [
            it.id.to_string(),
            name(&it.state),
            it.period.to_string(),
            cost_center,
            line,
            amount,
            reason,
            or_blank(&it.decision),
            or_blank(&it.credited),
            or_blank(&it.credited_in),
        ]
    }
);

/// The secret alone, so that a script can take it.
impl Printable for Issued {
    fn page(&self, page: &mut Page) {
        page.line(&self.token);
    }

    fn grid(&self) -> Grid {
        Grid::new(["id", "token"], [[self.about.id.to_string(), self.token.clone()]])
    }
}

impl Printable for Proposed {
    fn page(&self, page: &mut Page) {
        match &self.proposal {
            Some(Proposal { id, changes, .. }) => {
                page.line(format!("Proposal {id} awaits an approver: {changes}."));
                page.line(format!("To see its effect: chargebook rules show {id}"));
            }
            None => page.line("These rules are in force already."),
        }
    }

    fn grid(&self) -> Grid {
        self.proposal.iter().cloned().collect::<Vec<_>>().grid()
    }
}

impl Printable for Review {
    fn page(&self, page: &mut Page) {
        self.proposal.page(page);
        page.line("");
        self.diff
            .iter()
            .flat_map(|diff| diff.lines())
            .for_each(|line| page.line(line.replace('\t', "    ")));
        let (id, Some(effect)) = (self.proposal.id, &self.effect) else {
            return page.section("Its effect has not been computed yet.");
        };
        effect.comparison.page(page);
        if self.proposal.state == Standing::Open {
            page.section(format!(
                "To put it in force: chargebook rules approve {id} --effect {}",
                effect.id
            ));
        }
    }

    fn grid(&self) -> Grid {
        self.effect.as_ref().map_or_else(|| self.proposal.grid(), |effect| effect.comparison.grid())
    }
}

/// As `book.toml`.
impl Printable for RuleVersion {
    fn page(&self, page: &mut Page) {
        self.book.lines().for_each(|line| page.line(line.replace('\t', "    ")));
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["policy", "module"],
            self.modules.iter().map(|(policy, hash)| [policy.clone(), hash.to_string()]),
        )
    }
}
