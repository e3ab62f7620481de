//! Compiles an untrusted module in a child process, since compiling has no limits of its own.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use chargebook_base::error::{Error, Result};
use chargebook_format::words::excerpt;
use chargebook_sandbox::{Admitted, MemoryLayout, limits};

/// The hidden command that the child runs.
pub const COMMAND: &str = "compile-module";
const CPU_SECONDS: u64 = 30;
const MEMORY_BYTES: u64 = 2 << 30;

pub fn in_child(module: &Admitted, layout: MemoryLayout) -> Result<Vec<u8>> {
    let run = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(COMMAND);
        if layout == MemoryLayout::Frugal {
            command.arg("--frugal");
        }
        // One thread and one arena, so that the limit on address space means the same on any machine.
        command
            .env("RAYON_NUM_THREADS", "1")
            .env("MALLOC_ARENA_MAX", "1")
            .env("RUST_BACKTRACE", "0");
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // If the child stops reading, its exit status says why.
        if let Some(mut input) = child.stdin.take() {
            let _ = input.write_all(module.bytes());
        }
        child.wait_with_output()
    };
    let output = run()
        .map_err(|error| Error::new(format!("cannot start the compiler: {error}"), "try again"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said =
        excerpt(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default(), 200);
    let detail = if said.is_empty() { output.status.to_string() } else { said };
    Err(Error::new(
        format!(
            "policy `{}` does not compile within {CPU_SECONDS} seconds and 2 GiB ({detail})",
            module.manifest().name
        ),
        "make its functions smaller",
    ))
}

/// The child's side: a module on standard input, and its machine code on standard output.
pub fn as_child(frugal: bool) -> Result<()> {
    let failed = |error| Error::new(format!("cannot compile: {error}"), "try again");
    limit_self().map_err(failed)?;
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(limits::MODULE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(failed)?;
    let module =
        Admitted::new(&bytes).map_err(|refusal| Error::new(refusal.cause, refusal.remedy))?;
    let layout = if frugal { MemoryLayout::Frugal } else { MemoryLayout::Roomy };
    let code = chargebook_sandbox::compile(&module, layout)?;
    let mut out = std::io::stdout();
    out.write_all(&code).and_then(|()| out.flush()).map_err(failed)
}

#[cfg(unix)]
fn limit_self() -> std::io::Result<()> {
    use rlimit::Resource;
    let lower = |resource: Resource, limit: u64| {
        let limit = limit.min(resource.get_soft()?);
        resource.set(limit, limit)
    };
    lower(Resource::CPU, CPU_SECONDS)?;
    lower(Resource::CORE, 0)?;
    if cfg!(target_os = "linux") {
        lower(Resource::AS, MEMORY_BYTES)?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn limit_self() -> std::io::Result<()> {
    Ok(())
}
