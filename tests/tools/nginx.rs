//! `deploy/nginx.conf` on a real nginx, in front of three relays, over `wss://`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;

use rustix::process::Signal;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tokio_tungstenite::tungstenite::stream::MaybeTlsStream;
use tokio_tungstenite::tungstenite::{self, Error, HandshakeError};

use crate::support::socket::{Client, Seating, connect};
use crate::support::{Finished, Process, Sandbox, Server, serve, wait_until};

#[test]
fn rooms_spread_over_the_relays_and_only_a_dead_relays_rooms_are_lost() {
    let sandbox = Sandbox::new();
    let mut relays = ["a", "b", "c"].map(|name| serve(&["--shard", name]));
    let mut proxy = Proxy::start(&sandbox, &relays);

    let mut rooms: Vec<_> = (0..12).map(|_| Room::open(&proxy)).collect();
    let mut spread = BTreeMap::new();
    for room in &mut rooms {
        room.exchange();
        *spread.entry(room.shard().to_owned()).or_insert(0) += 1;
    }
    assert!(spread.len() == 3 && spread.values().all(|count| *count >= 3), "{spread:?}");

    relays[1].process.kill();
    for room in &mut rooms {
        let target = room.minted.target();
        if room.shard() == "b" {
            assert!(room.host.try_next().is_err() && room.guest.try_next().is_err());
            assert_eq!(proxy.dial(&target).err(), Some(502));
            assert!(proxy.get(&target.replace("/session", "/")).contains("selvage join"));
        } else {
            room.exchange();
            assert_eq!(proxy.dial(&target).unwrap().sit().others.len(), 2);
        }
    }
    for _ in 0..6 {
        let mut room = Room::open(&proxy);
        assert_ne!(room.shard(), "b");
        room.exchange();
    }
    let mut stranger = proxy.dial("/session?room=r-z-000000000000&token=0").unwrap();
    stranger.say_hello();
    stranger.expect_refusal("room_unknown", 4001);

    let secrets: Vec<_> =
        rooms.into_iter().flat_map(|room| [room.minted.room_id, room.minted.token.unwrap()]).collect();
    let read = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    wait_until("both outcomes are logged", || {
        [" 101 ", " 502 "].iter().all(|status| read("access.log").contains(status))
    });
    proxy.process.signal(Signal::TERM);
    proxy.process.wait();
    let logs = read("access.log") + &read("error.log") + &proxy.process.stderr.whole();
    assert!(secrets.iter().all(|secret| !logs.contains(secret)), "{logs}");
}

struct Room {
    host: Client,
    guest: Client,
    minted: Seating,
}

impl Room {
    fn open(proxy: &Proxy) -> Self {
        let mut host = proxy.dial("/session").unwrap();
        let minted = host.sit();
        let mut guest = proxy.dial(&minted.target()).unwrap();
        host.expect_joined(&guest.sit());
        Self { host, guest, minted }
    }

    fn shard(&self) -> &str {
        self.minted.room_id.split('-').nth(1).unwrap()
    }

    fn exchange(&mut self) {
        let frame = self.minted.room_id.clone().into_bytes();
        self.host.send(frame.clone());
        assert_eq!(self.guest.binary(), frame);
        self.guest.send(frame.clone());
        assert_eq!(self.host.binary(), frame);
    }
}

struct Proxy {
    process: Process,
    addr: SocketAddr,
    tls: Arc<ClientConfig>,
}

impl Proxy {
    fn start(sandbox: &Sandbox, relays: &[Server; 3]) -> Self {
        let program = ["nginx", "/usr/sbin/nginx"]
            .into_iter()
            .find(|program| sandbox.command(program).arg("-v").output().is_ok())
            .expect("this test needs nginx: apt-get install nginx-light");
        let tls = issue_certificate(sandbox);
        // nginx cannot pick a port, so another program may take ours before nginx does.
        for _ in 0..5 {
            let addr = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let configuration = sandbox.write("nginx.conf", configure(sandbox.root(), addr, relays));
            let mut command = sandbox.command(program);
            // With no worker processes, killing this one leaves nothing behind.
            command.args(["-e", "stderr", "-g", "daemon off; master_process off;", "-c"]);
            let mut process = Process::spawn(command.arg(configuration));
            wait_until("nginx starts", || sandbox.path("nginx.pid").exists() || !process.is_running());
            if process.is_running() {
                return Self { process, addr, tls };
            }
            process.stderr.find("Address already in use");
        }
        panic!("no port stayed free");
    }

    fn connect(&self) -> StreamOwned<ClientConnection, TcpStream> {
        let connection = ClientConnection::new(self.tls.clone(), self.addr.ip().into()).unwrap();
        StreamOwned::new(connection, connect(self.addr))
    }

    /// A WebSocket through the proxy, or the HTTP status that refused it.
    fn dial(&self, target: &str) -> Result<Client, u16> {
        let url = format!("wss://{}{target}", self.addr);
        match tungstenite::client(url, MaybeTlsStream::Rustls(self.connect())) {
            Ok((socket, _)) => Ok(Client(socket)),
            Err(HandshakeError::Failure(Error::Http(response))) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    fn get(&self, target: &str) -> String {
        let mut stream = self.connect();
        write!(stream, "GET {target} HTTP/1.0\r\nHost: {}\r\n\r\n", self.addr).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }
}

/// The shipped configuration, with only its addresses and paths moved into the sandbox.
fn configure(root: &Path, addr: SocketAddr, relays: &[Server; 3]) -> String {
    let root = root.display();
    let temporary_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {root}/{kind};"))
        .concat();
    let mut text = include_str!("../../deploy/nginx.conf").to_owned();
    for (shipped, local) in [
        ("listen 443", format!("listen {addr}")),
        ("127.0.0.1:8081", relays[0].addr.to_string()),
        ("127.0.0.1:8082", relays[1].addr.to_string()),
        ("127.0.0.1:8083", relays[2].addr.to_string()),
        ("/run/", format!("{root}/")),
        ("/var/log/nginx/", format!("{root}/")),
        ("/etc/ssl/selvage/", format!("{root}/")),
        ("\nhttp {", format!("\nhttp {{ {temporary_paths}")),
    ] {
        assert!(text.contains(shipped), "deploy/nginx.conf no longer has {shipped}");
        text = text.replace(shipped, &local);
    }
    text
}

/// Makes a throwaway authority and a certificate for 127.0.0.1, and a client that trusts only that.
fn issue_certificate(sandbox: &Sandbox) -> Arc<ClientConfig> {
    let common = "req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    for particular in [
        "-subj /CN=authority -keyout authority.key -out authority.pem",
        "-subj /CN=relay -keyout privkey.pem -out fullchain.pem -CA authority.pem -CAkey authority.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let mut openssl = sandbox.command("openssl");
        Finished::run(openssl.args(common.split(' ')).args(particular.split(' '))).success();
    }
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(sandbox.path("authority.pem")).unwrap()).unwrap();
    #[allow(deprecated, reason = "ring is the provider that the product uses")]
    Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth())
}
