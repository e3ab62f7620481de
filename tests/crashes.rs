//! `kill -9`, a full disk and a failover. The store verifies afterwards, nothing acknowledged is lost, and
//! nothing posts twice.
//!
//! `CHARGEBOOK_CRASHES` is how many kills must hit a live process, and `CHARGEBOOK_CRASH_SEED`
//! chooses their moments. `scripts/crash` runs many.

mod database;
mod full_disk;
mod story;
mod upkeep;

use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Output;
use std::time::{Duration, Instant, SystemTime};

use sqlx::Connection;

use self::story::{Effect, STEPS, Stage, Twin};
use crate::support::modules::Module;
use crate::support::server::eventually;
use crate::support::{Outcome, TestBook, postgres};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// Kills the step once it is `due`. An error gives how long it took, if it ended before that.
fn kill(
    stage: &Stage,
    line: &str,
    mut due: impl FnMut(Duration) -> bool,
) -> Result<Output, Duration> {
    let mut child = stage.command(line).spawn().unwrap();
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() && !due(started.elapsed()) {
        std::thread::sleep(Duration::from_micros(200));
    }
    child.kill().unwrap();
    // It may hold a connection.
    drop(due);
    let took = started.elapsed();
    let output = child.wait_with_output().unwrap();
    if output.status.signal() != Some(libc::SIGKILL) {
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        return Err(took);
    }
    // A commit that was sent may still be carried out. The server must then let go by itself.
    let sessions = "SELECT count(*) FROM pg_stat_activity
                    WHERE datname = current_database() AND pid <> pg_backend_pid()
                    AND backend_type = 'client backend'";
    if let Some(url) = &stage.book.database {
        eventually(|| (postgres::sql(url, sessions).unwrap() == [0]).then_some(()));
    }
    Ok(output)
}

/// Whether a query's count has grown since this was called. It keeps its connection, so as to look often.
fn growth(book: &TestBook, sql: String) -> impl FnMut() -> bool + use<> {
    sqlx::any::install_default_drivers();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let url = book.url();
    let mut connection = None;
    // Before the first step there may be neither a file nor a table.
    let mut count = move || {
        runtime.block_on(async {
            if connection.is_none() {
                connection = sqlx::AnyConnection::connect(&url).await.ok();
            }
            let query = sqlx::query_scalar::<_, i64>(sqlx::AssertSqlSafe(sql.clone()));
            query.fetch_one(connection.as_mut()?).await.ok()
        })
    };
    let before = count().unwrap_or(0);
    move || count() > Some(before)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Moment {
    Anywhere,
    /// By the clock, so before, in or after it.
    AroundCommit,
    /// As soon as another connection sees the commit.
    OnSight,
}

const MOMENTS: [Moment; 4] =
    [Moment::Anywhere, Moment::AroundCommit, Moment::Anywhere, Moment::OnSight];

/// Chooses the moments at which one step is killed.
struct Aim {
    life: Duration,
    /// Where the commit is thought to be. Each outcome moves it towards the other outcome.
    commit: Duration,
    /// How many kills left each `Effect`.
    effects: [u64; 3],
    misses: u64,
}

impl Aim {
    fn kills(&self) -> u64 {
        self.effects.iter().sum()
    }

    fn age(&self, moment: Moment, thousandths: u32) -> Duration {
        match moment {
            Moment::Anywhere => self.life.max(self.commit) * thousandths / 1000,
            Moment::AroundCommit => self.commit * (9750 + thousandths / 2) / 10_000,
            Moment::OnSight => Duration::ZERO,
        }
    }

    fn hit(&mut self, moment: Moment, effect: Effect) {
        self.effects[effect as usize] += 1;
        if moment == Moment::AroundCommit {
            self.commit = self.commit * if effect == Effect::Whole { 96 } else { 106 } / 100;
        }
    }

    fn miss(&mut self, took: Duration) {
        self.misses += 1;
        (self.life, self.commit) = ((self.life + took) / 2, self.commit.min(took * 97 / 100));
    }
}

#[test]
fn a_kill_at_any_moment_loses_nothing_and_posts_nothing_twice() {
    let count = setting("CHARGEBOOK_CRASHES", 12);
    let seed = setting("CHARGEBOOK_CRASH_SEED", 1);
    let twin = Twin::play(Stage::new(TestBook::empty()));
    let mut aims: Vec<Aim> = (twin.lives.iter())
        .map(|life| Aim { life: *life, commit: *life * 9 / 10, effects: [0; 3], misses: 0 })
        .collect();
    let share = |step: usize| (count + (STEPS.len() - 1 - step) as u64) / STEPS.len() as u64;
    let mut round = 0;
    while aims.iter().map(Aim::kills).sum::<u64>() < count {
        assert!(round < 20 + count, "the commands keep ending before they are killed");
        let stage = Stage::new(TestBook::empty());
        for (index, (step, aim)) in STEPS.iter().zip(&mut aims).enumerate() {
            (step.prepare)(&stage.book);
            if aim.kills() == share(index) {
                stage.run(step.line).exits(0);
                continue;
            }
            let draw = xxhash_rust::xxh3::xxh3_64(format!("{seed} {round} {index}").as_bytes());
            let moment = MOMENTS[(round as usize + index) % MOMENTS.len()];
            let acknowledged = stage.log_before(index);
            let due = aim.age(moment, (draw % 1000) as u32);
            let rows = format!("SELECT count(*) FROM {}", step.table);
            let mut grown = (moment == Moment::OnSight).then(|| growth(&stage.book, rows));
            eprint!("round {round}: `{}`, {moment:?} after {due:.1?}: ", step.line);
            match kill(&stage, step.line, move |age| {
                age >= due && grown.as_mut().is_none_or(|it| it())
            }) {
                Ok(output) => {
                    let effect = twin.recover(&stage, index, &acknowledged, &output);
                    eprintln!("{effect:?}");
                    aim.hit(moment, effect);
                }
                Err(took) => {
                    eprintln!("it had ended");
                    aim.miss(took);
                }
            }
        }
        twin.audit(&stage);
        round += 1;
    }
    println!("\n| Command | Absent | Only loaded | Whole | Ended first |");
    for command in ["ingest", "run", "close", "restate"] {
        let own = || STEPS.iter().zip(&aims).filter(|(step, _)| step.line.starts_with(command));
        let [absent, loaded, whole] =
            [0, 1, 2].map(|effect| own().map(|(_, aim)| aim.effects[effect]).sum::<u64>());
        let misses: u64 = own().map(|(_, aim)| aim.misses).sum();
        println!("| {command} | {absent} | {loaded} | {whole} | {misses} |");
        let both_sides = absent > 0 && whole > 0;
        assert!(
            both_sides || count < 200,
            "`{command}` was not killed on both sides of its commit"
        );
    }
}

/// These moments are too short to be found by chance.
#[test]
fn a_kill_as_the_schema_the_compiled_code_or_the_key_is_made_does_no_harm() {
    let twin = Twin::play(Stage::new(TestBook::empty()));
    let has_schema = |stage: &Stage| match stage.book.database {
        Some(_) => stage.book.sql("SELECT count(*) FROM _sqlx_migrations").is_ok(),
        None => stage.book.path(".chargebook/store.db-wal").metadata().is_ok_and(|it| it.len() > 0),
    };
    let signs: [fn(&Stage) -> bool; 3] =
        [has_schema, |stage| stage.has_compiled(), |stage| !stage.book.key_files().is_empty()];
    let attempt = || {
        let stage = Stage::new(TestBook::empty());
        for (index, step) in STEPS.iter().enumerate() {
            (step.prepare)(&stage.book);
            let Some(sign) = signs.get(index) else {
                stage.run(step.line).exits(0);
                continue;
            };
            let acknowledged = stage.log_before(index);
            let output = kill(&stage, step.line, |_| sign(&stage)).ok()?;
            twin.recover(&stage, index, &acknowledged, &output);
        }
        Some(stage)
    };
    twin.audit(&(0..10).find_map(|_| attempt()).expect("the commands keep ending first"));
}

#[test]
fn code_that_a_killed_process_began_to_keep_is_swept_away_later() {
    let book = TestBook::on_sqlite();
    let cache = tempfile::tempdir().unwrap();
    let code = cache.path().join("code");
    std::fs::DirBuilder::new().mode(0o700).create(&code).unwrap();
    let files = [(".tmpOld", 61), (".tmpNew", 1), ("whole", 61)];
    for (name, minutes) in files {
        let written = SystemTime::now() - Duration::from_mins(minutes);
        std::fs::File::create(code.join(name)).unwrap().set_modified(written).unwrap();
    }
    book.write("own.wasm", Module::new("price").bytes());
    let output =
        book.command("policy check own.wasm").env("CHARGEBOOK_CACHE", cache.path()).output();
    Outcome::of(output.unwrap()).exits(0);
    assert_eq!(files.map(|(name, _)| code.join(name).exists()), [false, true, true]);
}
