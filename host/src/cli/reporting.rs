//! `report`.

use chargebook_engine::report::Grouping;
use clap::{Subcommand, ValueEnum};

use super::args::{Corrected, Month, Only};
use super::session::Session;
use crate::error::Result;

#[derive(Subcommand)]
pub enum Report {
    /// Reserved against used GPU time, and cost, energy and carbon per 1,000 useful tasks
    Efficiency {
        #[command(flatten)]
        month: Month,
        /// What each row is
        #[arg(long, value_enum, default_value_t = By::Team, ignore_case = true)]
        by: By,
        #[command(flatten)]
        only: Only,
        #[command(flatten)]
        view: Corrected,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum By {
    #[value(alias = "cost-center")]
    Team,
    Sku,
    Workload,
}

impl By {
    pub fn grouping(self) -> Grouping {
        match self {
            Self::Team => Grouping::Team,
            Self::Sku => Grouping::Sku,
            Self::Workload => Grouping::Workload,
        }
    }
}

pub fn report(session: &Session<'_>, report: Report) -> Result<()> {
    let Report::Efficiency { month, by, only, view } = report;
    session.show(|app| {
        app.efficiency(month.period, view.get(), by.grouping(), only.cost_center.as_deref())
    })
}
