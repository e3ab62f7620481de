# shellcheck shell=bash disable=SC2034,SC2154
# What happens to this set's book. scripts/golden calls these, in a copy of the book.

answers=(
  "statement 2026-02" "statement 2026-03" "statement 2026-03 --corrected" "statement 2026-04"
  "statement 2025-12" "journal 2026-03" "balance" "explain 2026-03 --record mar-6" "budgets 2026-04"
  "invoices 2026-02..2026-03" "assets 2026-03" "credits 2026-03" "market 2026-03" "query 2026-03 --by workload"
)

send() { printf 'id,start,end,sku,cost_center\n%s\n' "$2" | chargebook ingest - --source "$1" "${@:3}"; }
hour_of() { echo "$1,$2T10:00Z,$2T11:00Z,A100,speech"; }

# Only on SQLite. Two stores would give a person different pseudonyms, so PostgreSQL imports the result.
history() {
  sed -i.whole '/^# December is closed/,$d' book.toml
  chargebook close 2025-12
  mv book.toml.whole book.toml
  chargebook close 2026-01
  chargebook key --rotate --reason "a new year"
  chargebook close 2026-02
  chargebook archive create 2025-12 --bundle "$made/2025-12.zip"
  chargebook void feb-2 --reason "it was a test"
  chargebook restate 2026-02 --reason "a voided job" --public

  # A source's posts are queued once it has 64 segments, and a load makes one for each day.
  send stream "$(for day in 2026-{06,07,08}-{01..22}; do hour_of "$day" "$day"; done)"
  for post in 1 2 3; do send stream "$(hour_of "post-$post" "2026-03-1$post")"; done

  chargebook entry 2026-03 --debit pool:gpu --credit vision --amount 12.50 --reason "an outage"
  chargebook void mar-5 --reason "it never ran"
  size=$("$binary" checkpoint | sed -n 2p)
  CHARGEBOOK_ACTOR=second chargebook approve 2026-03 --of golden --through $((size - 1)) --reason "seen"
  send late mar-6,2026-03-20T10:00Z,2026-03-20T13:00Z,A100,ads
  chargebook close 2026-03 --accept over_capacity --reason "borrowed GPUs"
  send late mar-6,2026-03-20T10:00Z,2026-03-20T15:00Z,A100,ads --amend --reason "it ran longer"
  chargebook restate 2026-03 --reason "an amended job"
  sed -i.before 's/costs = "2100"/costs = "2110"/' book.toml
  chargebook recode 2026-03 --reason "a new chart"
  mv book.toml.before book.toml
  line=$("$binary" --format json statement 2026-03 | python3 -c 'import json, sys; print(json.load(sys.stdin)["lines"][0]["id"])')
  chargebook dispute open 2026-03 --line "$line" --reason "not ours"
  chargebook run 2026-04
  chargebook gc
  stamp_checkpoint
}

# On each store, with --server.
in_service() {
  sed 's/price = "0.40"/price = "0.50"/' book.toml >proposed.toml
  chargebook bid market --cost-center ads --gpus 1 --price 2.50 --from 2099-01-05 --until 2099-01-06
  chargebook rules propose --file proposed.toml --reason "a dearer queue"
  chargebook run 2026-04
}

# On each store, after all that reads its log, so that the post stays in the queue.
last() { send stream "$(hour_of queued 2026-05-04)"; }
