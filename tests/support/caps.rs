//! Caps on a process's memory and processor time.
//!
//! Address space says nothing here, since the sandbox and the allocator reserve gigabytes that they
//! never touch. So the cap is on the peak of resident memory, which is watched from outside.

use std::io::{Read, Seek};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use super::Outcome;

#[derive(Clone, Copy)]
pub struct Caps {
    pub mib: u64,
    /// A guard against work that runs away, and no measure of speed.
    pub cpu_seconds: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Used {
    pub mib: u64,
    pub cpu: Duration,
}

impl Used {
    /// `None` once the process has ended.
    pub fn by(process: u32) -> Option<Self> {
        let read = |file| std::fs::read_to_string(format!("/proc/{process}/{file}")).ok();
        let status = read("status")?;
        let stat = read("stat")?;
        let kib: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
        // Its own time and its children's, each as user and system, in hundredths of a second.
        let ticks = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4);
        let ticks: u64 = ticks.filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        Some(Self { mib: kib >> 10, cpu: Duration::from_millis(ticks * 10) })
    }

    pub fn exceeds(self, caps: Caps) -> bool {
        self.mib > caps.mib || self.cpu.as_secs() >= caps.cpu_seconds
    }
}

impl std::fmt::Display for Used {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} MiB and {:.1?}", self.mib, self.cpu)
    }
}

impl Caps {
    /// Runs the command, and kills it if it passes a cap.
    pub fn run(self, command: &mut Command) -> (Outcome, Used) {
        let files = [0; 2].map(|_| tempfile::tempfile().unwrap());
        let [stdout, stderr] = files.each_ref().map(|file| file.try_clone().unwrap());
        let mut child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap();
        let mut used = Used::default();
        while child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(5));
            used = Used::by(child.id()).unwrap_or(used);
            if used.exceeds(self) {
                child.kill().unwrap();
            }
        }
        let [stdout, stderr] = files.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            bytes
        });
        (Outcome::of(Output { status: child.wait().unwrap(), stdout, stderr }), used)
    }
}
