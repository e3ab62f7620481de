//! Folds SQLite's write-ahead log into its file. That waits for the disk twice, so it is done
//! beside the work that follows a commit. If it fails the log stays, and nothing is lost.

use sqlx::SqlitePool;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

const FOLD_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Folding {
    /// What has been committed since the last one began.
    bytes: usize,
    task: Option<JoinHandle<()>>,
}

impl Folding {
    pub fn after_commit(&mut self, bytes: usize, pool: &SqlitePool, runtime: &Runtime) {
        self.bytes += bytes;
        if self.bytes > FOLD_BYTES && self.task.as_ref().is_none_or(JoinHandle::is_finished) {
            let pool = pool.clone();
            let fold = async move {
                let _ = sqlx::raw_sql("PRAGMA wal_checkpoint(PASSIVE)").execute(&pool).await;
            };
            *self = Self { bytes: 0, task: Some(runtime.spawn(fold)) };
        }
    }

    pub fn finish(&mut self, runtime: &Runtime) {
        let _ = self.task.take().map(|task| runtime.block_on(task));
    }
}
