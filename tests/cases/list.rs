//! Makes a test of each file in the folders here. A new file is added to the list below.

use std::collections::BTreeSet;

use crate::support::repository;

macro_rules! cases {
    ($($folder:ident { $($name:ident,)* })*) => {
        const LISTED: &[&str] = &[$($(concat!(stringify!($folder), "/", stringify!($name)),)*)*];

        $(mod $folder {
            $(#[test]
            fn $name() {
                crate::cases::run_file(stringify!($folder), stringify!($name));
            })*
        })*
    };
}

#[test]
fn every_file_is_listed() {
    let folder = repository().join("tests/cases");
    let mut found = BTreeSet::new();
    for path in glob::glob(&format!("{}/*/*.toml", folder.display())).unwrap() {
        let name = path.unwrap().strip_prefix(&folder).unwrap().with_extension("");
        found.insert(name.to_str().unwrap().replace('-', "_"));
    }
    assert_eq!(found, LISTED.iter().map(ToString::to_string).collect());
}

cases! {
    close {
        blockers,
        history_stays,
        late_bill,
        late_data_moves_everyone,
        twice,
    }
    core {
        activity_textbook,
        bad_rows,
        commit_aws_2,
        commit_aws_3,
        commit_gpus,
        costs_reverted,
        daylight_saving,
        duplicates,
        headcount_cents,
        headcount_moves,
        hybrid,
        idle_and_shared,
        local_month_end,
        memory_requests,
        mig_sevenths,
        missing_rate,
        misspelt_pool,
        no_weights,
        over_capacity,
        overlap,
        owners,
        quarter_gpus,
        rate_change_and_override,
        reorganisation,
        round_once,
        spot,
        two_clusters,
        used_basis,
    }
    edges {
        alias_in_parameters,
        capacity_by_cluster,
        charges_with_match,
        closed_cost_center,
        commitment_after_tiers,
        commitment_follows_a_move,
        commitment_no_usage,
        commitment_with_match,
        costs_round_once,
        dated_owner,
        dimensions_round_apart,
        empty_driver,
        empty_drivers,
        equal_prices_go_by_name,
        equal_remainders,
        fee_ends_with_its_cost_center,
        half_hour_zone,
        half_of_an_own_bill,
        large_and_small_in_one_call,
        monthly_beats_standing,
        no_length,
        no_step_in_force,
        not_an_overlap,
        overflow,
        overlap_within_a_long_record,
        pools_stay_apart,
        spend_by_discount,
        split_seconds,
        stacked_commitments,
        stages_before_book_order,
        transfer_to_nowhere,
        true_up_follows_a_restatement,
        window_minimum,
        zero_cost_refunds,
    }
    faults {
        acceptance_is_not_a_waiver,
        commitment_keeps_surcharge,
        commitment_ties_by_name,
        cost_moved_month,
        credit_marker,
        currency_column,
        dated_cost_rows,
        debit_and_credit,
        last_days_export,
        missing_cluster,
        month_to_date_exports,
        one_cost_row,
        restate_preview,
        rolling_file,
        row_removed,
        stray_cloud_row,
        total_row,
        true_up_ends_early,
        true_up_passes_an_entry_on,
        true_up_stays_settled,
    }
    files {
        ambiguous_date,
        json_lines,
        misspelt_column,
        money_as_typed,
        semicolons,
        spreadsheet_export,
    }
    policies {
        allowance,
        auction,
        auction_edges,
        burst,
        energy,
        expired_rate_card,
        fixed_split,
        own_bill,
        quarterly_true_up,
        reciprocal,
        step_down,
        subscription,
        tiers_graduated,
        tiers_pooled,
        tiers_volume,
        time_of_use,
    }
    invoices {
        credit_note,
        team_moves_mid_month,
    }
    year {
        credit_of_a_unit,
        credits,
        declining,
        fiscal_quarter,
        longer_life,
        new_asset_is_not_late,
        no_rate,
        straight_line,
    }
}
