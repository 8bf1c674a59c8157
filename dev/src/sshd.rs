//! Another machine: a second sandbox behind a real sshd on loopback, and a cable to it that can be
//! cut and that counts its bytes.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::ops::Deref;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::{Running, Sandbox, tool, wait_until};

/// Derefs to the far sandbox.
pub struct Machine {
    _sshd: Running,
    sandbox: Sandbox,
    cable: Arc<Mutex<Cable>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Line {
    #[default]
    Up,
    /// Connections are dropped, and new ones refused.
    Cut,
    /// Connections stay open, and nothing gets through.
    Silent,
}

#[derive(Default)]
struct Cable {
    line: Line,
    ends: Vec<TcpStream>,
    carried: usize,
}

impl Machine {
    /// Makes it known to the ssh of `near` as `name`.
    pub fn start(near: &Sandbox, name: &str) -> Machine {
        let sandbox = Sandbox::new();
        let root = sandbox.root().display();
        sandbox
            .sh("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f ../$key || exit; done")
            .ok();
        // The network namespace is ours, and the system hands out no port this low to other tests.
        static PORT: AtomicU16 = AtomicU16::new(2200);
        let back = SocketAddr::from((Ipv4Addr::LOCALHOST, PORT.fetch_add(1, Ordering::Relaxed)));
        let front = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port on loopback");
        let command = sandbox.command("true");
        let variables = command.get_envs().filter_map(|(name, value)| {
            Some(format!("\"{}={}\"", name.display(), value?.display()))
        });
        let settings = format!(
            "ListenAddress {back}\nHostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nPidFile none\nStrictModes no\n\
             PermitUserRC no\nPasswordAuthentication no\nPerSourcePenalties no\nSetEnv {}\n",
            variables.collect::<Vec<_>>().join(" ")
        );
        let settings = sandbox.write("../sshd_config", settings);
        // In namespaces of its own, where the only account is the sandbox's. As root it would need
        // a system account, and as anybody else it would log in to the real home.
        let accounts =
            sandbox.write("../passwd", format!("far:x:1000:1000::{root}/home:/bin/bash\n"));
        let mut unshare = sandbox.command("unshare");
        unshare.args([
            "--user",
            "--map-user=1000",
            "--map-group=1000",
            "--mount",
            "--keep-caps",
            "sh",
            "-c",
        ]);
        unshare.args([r#"mount --bind "$0" /etc/passwd && exec "$@""#, &accounts]);
        let mut sshd =
            Running::start(unshare.args([&tool("sshd"), "-D", "-e", "-f", &settings]), "");
        wait_until("sshd listens", || TcpStream::connect(back).is_ok() || !sshd.is_running());
        if !sshd.is_running() {
            panic!("sshd did not start: {:#?}", sshd.finish());
        }

        let port = front.local_addr().expect("its address").port();
        let host_key = std::fs::read_to_string(format!("{root}/host.pub")).expect("the host's key");
        let known = sandbox.write("../known_hosts", format!("[127.0.0.1]:{port} {host_key}"));
        let entry = format!(
            "Host {name}\nHostName 127.0.0.1\nUser far\nPort {port}\nIdentityFile {root}/user\nIdentityAgent none\nUserKnownHostsFile {known}\n"
        );
        near.write(format!(".ssh/{name}.host"), entry);
        // ssh finds its own settings by the user database, not by HOME.
        let settings =
            near.write(".ssh/config", format!("Include {}/.ssh/*.host\n", near.home().display()));
        near.script("ssh", &format!("#!/bin/sh\nexec '{}' -F '{settings}' \"$@\"\n", tool("ssh")));

        let cable = Arc::<Mutex<Cable>>::default();
        let shared = cable.clone();
        thread::spawn(move || {
            front.incoming().flatten().for_each(|stream| plug(&shared, stream, back))
        });
        Machine { _sshd: sshd, sandbox, cable }
    }

    pub fn set_line(&self, line: Line) {
        let mut cable = self.cable.lock().expect("the cable");
        cable.line = line;
        if line != Line::Silent {
            cable.ends.drain(..).for_each(|end| drop(end.shutdown(Shutdown::Both)));
        }
    }

    /// The bytes that have crossed, both ways.
    pub fn carried(&self) -> usize {
        self.cable.lock().expect("the cable").carried
    }
}

fn plug(cable: &Arc<Mutex<Cable>>, near: TcpStream, sshd: SocketAddr) {
    let mut state = cable.lock().expect("the cable");
    let Some(far) = TcpStream::connect(sshd).ok().filter(|_| state.line != Line::Cut) else {
        return;
    };
    let copy = |end: &TcpStream| end.try_clone().expect("a second handle");
    for (mut from, mut to) in [(copy(&near), copy(&far)), (copy(&far), copy(&near))] {
        let cable = cable.clone();
        let _ = to.set_nodelay(true);
        thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                let mut state = cable.lock().expect("the cable");
                state.carried += count;
                let passes = state.line == Line::Up;
                drop(state);
                if passes && to.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
            to.shutdown(Shutdown::Both)
        });
    }
    state.ends.extend([near, far]);
}

impl Deref for Machine {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}
