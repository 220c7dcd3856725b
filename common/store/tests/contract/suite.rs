//! The list of the contract's tests. One that is missing here shows up as dead code.

/// Makes a module that runs the whole contract. `$backend` gives a [`Backend`](crate::rig::Backend); it is evaluated
/// once for each test, and may await. Attributes go on every test.
macro_rules! contract {
    ($(#[$attribute:meta])* $name:ident, $backend:expr) => {
        mod $name {
            use super::*;

            contract!(@topics [$(#[$attribute])*] $backend;
                leases {
                    records_load_in_the_order_asked_and_need_not_exist
                    records_are_leased_all_or_none
                    each_of_several_leases_is_taken_and_ended_by_itself
                    a_read_tells_the_epoch
                    leasing_records_leaves_their_due_times_alone
                    a_repeated_lease_returns_what_its_token_has
                    a_takeover_fences_the_old_lease_for_good
                    recovering_a_lease_that_was_taken_over_spares_its_successor
                    an_expired_lease_cannot_commit_or_renew_even_if_nobody_took_it
                    renewal_sets_the_expiry_from_now
                    a_flight_is_leased_once
                    free_records_are_leased_without_the_others_and_within_the_byte_limit
                    contended_jobs_are_deferred_again_and_again_without_a_strike
                    a_deferred_flight_stays_sent_and_waits_out_its_backoff
                    racing_leases_never_lose_an_update
                }
                commits {
                    heads_and_rows_are_set_kept_and_deleted_apart
                    a_commit_ends_all_its_leases_and_may_create_records
                    one_expired_lease_stops_the_whole_commit
                    a_row_that_is_not_as_expected_stops_the_whole_commit
                    a_repeated_commit_succeeds_and_changes_nothing
                    a_due_time_is_replaced_or_removed_on_the_lanes_named_only
                    strikes_change_only_when_a_write_says_so
                    kept_records_stay_leased_as_jobs_under_the_new_token
                    a_commit_ends_and_keeps_several_leases
                    kept_records_become_due_if_the_committer_dies
                    names_are_any_text_and_keys_and_values_any_bytes
                    one_commit_carries_twenty_thousand_writes
                    a_read_sees_one_moment
                    partitions_share_nothing
                }
                byte_limits {
                    a_read_stops_before_the_answer_that_would_pass_the_limit
                    jobs_past_the_byte_limit_stay_sent
                    past_the_byte_limit_each_record_loads_two_bodies_of_mail
                }
                mail {
                    mail_loads_oldest_first_up_to_the_limit
                    mail_makes_a_record_due_on_each_lane_no_later_than_it_says
                    mail_between_load_and_commit_keeps_its_wake_up
                    a_wake_up_dispatched_during_the_lease_is_still_delivered
                    a_job_that_leaves_mail_unread_is_due_when_its_write_says
                    a_commits_own_mail_comes_after_its_writes
                    new_mail_never_resends_a_sent_job
                    new_mail_never_resends_a_deferred_job
                }
                dispatch {
                    due_jobs_fly_earliest_first_in_flights_named_after_the_token
                    the_limit_bounds_a_dispatch_and_zero_only_reports
                    the_limit_bounds_deferred_flights_too
                    jobs_dispatched_ahead_never_share_a_flight_with_due_ones
                    a_record_with_strikes_flies_alone
                    lanes_are_dispatched_apart_and_reported_in_the_order_asked
                    without_a_time_the_real_one_decides
                    negative_and_very_large_due_times_stay_exact
                    a_repeated_dispatch_loses_no_job
                    a_dispatch_from_an_older_epoch_takes_nothing
                    the_epoch_only_rises_and_in_every_partition
                }
                recovery {
                    the_jobs_of_an_expired_lease_are_due_at_their_flights_earliest_time
                    a_shared_expiry_gives_one_strike_and_each_lone_one_another
                    a_job_whose_expired_lease_is_taken_over_gets_one_strike
                    recovery_keeps_an_earlier_due_time
                    flights_handed_out_before_the_time_given_are_due_again_with_no_strike
                    a_recalled_flight_that_turns_up_after_all_yields_nothing
                    a_deferred_flight_can_be_lost_only_once_it_is_handed_out
                    a_lost_flight_is_recalled_on_its_own_lane_only
                    much_lost_work_is_recovered_in_bounded_steps
                }
                backlogs {
                    a_groups_attempts_are_taken_once_in_the_order_of_their_bytes
                    groups_take_turns_and_a_new_one_joins_at_the_end
                    a_delayed_attempt_waits_from_its_time_on_and_holds_back_no_other
                    a_take_of_nothing_ends_delays_and_notes_who_asked
                    a_repeated_take_returns_what_it_took_and_no_more
                    a_repeated_edit_leaves_an_attempt_in_any_state_as_it_is
                    a_repeat_of_an_edit_with_a_receipt_leaves_the_next_taker_its_lease
                    a_cancel_spares_a_taken_attempt_and_an_end_spares_none
                    an_extension_sets_the_lease_from_now_and_keeps_the_last_progress
                    a_query_lists_the_largest_groups_and_the_leases_asked_for
                    depths_follow_an_attempt_through_its_life
                    a_take_or_an_edit_from_an_older_epoch_changes_nothing
                    ten_thousand_attempts_go_through_in_single_steps
                }
                group_limits {
                    concurrency_holds_across_lanes_until_an_attempt_ends
                    a_pace_holds_across_lanes_and_saves_up_only_its_burst
                    a_group_that_empties_and_fills_again_keeps_its_pace
                    new_limits_apply_at_once_to_groups_that_the_old_held_back
                    a_free_group_is_found_behind_thousands_at_their_limits
                }
                depths {
                    depths_follow_a_job_through_its_life
                    an_overtaken_flight_shows_as_older_than_the_newest_leased
                    a_deferred_flight_has_a_due_time_but_no_age
                    commits_are_counted_and_nothing_else_is
                    health_describes_the_store_and_tells_the_real_time
                }
                index {
                    groups_are_listed_by_prefix_in_byte_order
                    a_group_counts_and_starts_strictly_after_the_key_given
                    entries_are_removed_then_added_and_neither_minds_a_repeat
                    ranges_give_their_first_sort_keys_in_byte_order
                    a_large_group_is_counted_and_paged_from_any_point
                }
                hints {
                    a_commit_hints_the_earliest_job_of_each_lane_to_every_listener
                    recovery_hints_the_jobs_that_it_makes_due
                    a_deferral_is_hinted_with_its_end
                    an_announcement_is_hinted_in_its_own_namespace_only
                    a_backlog_hints_its_new_attempts_and_the_groups_that_an_end_lets_go_on
                }
                dumps {
                    a_dump_holds_what_commits_wrote
                    parts_load_in_any_order_even_twice_and_dump_back_in_pieces
                    loaded_parts_work_like_committed_ones
                    loading_keeps_the_earlier_due_time
                    sent_deferred_leased_and_kept_jobs_are_dumped_as_due
                    a_snapshot_keeps_what_changes_between_its_pieces
                    a_snapshot_that_is_replaced_cannot_be_dumped
                    a_snapshot_has_no_commit_without_those_that_ended_before_it_began
                    destroying_erases_the_namespace_and_no_other
                }
            );
        }
    };
    (@topics $attributes:tt $backend:expr; $($topic:ident { $($test:ident)* })*) => {
        $($(contract!(@test $attributes $backend; $topic $test);)*)*
    };
    (@test [$($attribute:tt)*] $backend:expr; $topic:ident $test:ident) => {
        #[tokio::test]
        $($attribute)*
        async fn $test() {
            crate::$topic::$test(crate::rig::Rig::new(std::sync::Arc::new($backend)).await).await;
        }
    };
}
