//! A small file system that can really fill up: a tmpfs in a mount namespace of its own, which the
//! rest of the machine never sees and which ends with the tests.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub struct Disk {
    mount_point: tempfile::TempDir,
    /// It keeps the namespace until its input ends.
    holder: Child,
    is_root: bool,
}

impl Disk {
    pub fn new(mib: u32) -> Self {
        let mount_point = tempfile::tempdir().unwrap();
        let is_root = mount_point.path().metadata().unwrap().uid() == 0;
        let script = format!("mount -t tmpfs -o size={mib}m tmpfs \"$0\" && echo && read -r end");
        let mut holder = Command::new("unshare")
            .args(if is_root { &[][..] } else { &["--map-current-user", "--keep-caps"] })
            .args(["--mount", "sh", "-c", &script])
            .arg(mount_point.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the tests of a full disk need `unshare` and `nsenter`, from util-linux");
        let mounted = BufReader::new(holder.stdout.as_mut().unwrap()).lines().next().is_some();
        let disk = Self { mount_point, holder, is_root };
        assert!(
            mounted,
            "this machine does not let the tests mount a tmpfs in a namespace of their own: \
             allow user namespaces, or leave these tests out with --skip=full_disk"
        );
        disk
    }

    /// As commands that were entered see it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.mount_point.path().join(name)
    }

    /// As the tests see it.
    pub fn outer_path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}", self.holder.id(), self.path(name).display()).into()
    }

    /// The same command, run where the disk is mounted.
    pub fn enter(&self, command: &Command) -> Command {
        let mut entered = Command::new("nsenter");
        entered
            .args(["--target", &self.holder.id().to_string(), "--mount"])
            .args(if self.is_root { &[][..] } else { &["--user", "--preserve-credentials"] })
            .args(["env", "-C"])
            .arg(command.get_current_dir().unwrap_or(Path::new("/")))
            .arg(command.get_program())
            .args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => entered.env(name, value),
                None => entered.env_remove(name),
            };
        }
        entered
    }

    /// Takes all the room but `free_kib`, until the file is dropped.
    pub fn fill(&self, free_kib: u64) -> File {
        let mut ballast = tempfile::tempfile_in(self.outer_path("")).unwrap();
        let block = vec![1; 1 << 20];
        let full = std::iter::repeat_with(|| ballast.write_all(&block)).find_map(Result::err);
        assert_eq!(full.unwrap().kind(), ErrorKind::StorageFull);
        let size = ballast.metadata().unwrap().len().checked_sub(free_kib << 10);
        ballast.set_len(size.expect("the disk has less room than that")).unwrap();
        ballast
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = self.holder.wait();
    }
}
