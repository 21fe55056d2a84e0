//! An exporter that is scraped as Prometheus would, and a slow link to put it behind.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use crate::support::{Home, Server, http};

const DELAY: Duration = Duration::from_millis(50);

pub struct Exporter(pub Server);

impl Exporter {
    pub fn start(home: &Home, address: &str, groups: &[String], flags: &[&str]) -> Self {
        let mut command = home.command(&["export", "--metrics", "127.0.0.1:0", "-b", address]);
        command.args(groups.iter().flat_map(|group| ["--group", group]));
        command.args(flags);
        Self(Server::start(command))
    }

    pub fn scrape(&self) -> Scrape {
        Scrape(http::get(&self.0.address, "/metrics").unwrap())
    }
}

pub struct Scrape(String);

impl Scrape {
    fn samples(&self, metric: &str, group: &str) -> impl Iterator<Item = &str> {
        let (name, label) = (format!("{metric}{{"), format!("consumergroup=\"{group}\""));
        (self.0.lines()).filter(move |line| line.starts_with(&name) && line.contains(&label))
    }

    pub fn verdict(&self, group: &str) -> &str {
        let sample = self.samples("lagtop_consumergroup_verdict", group).next();
        let verdict = sample.and_then(|it| it.split_once("verdict=\"")?.1.split_once('"'));
        verdict.map_or("unknown", |(verdict, _)| verdict)
    }

    pub fn is_alarmed(&self, group: &str) -> bool {
        !["caught_up", "steady", "draining", "unknown"].contains(&self.verdict(group))
    }

    /// Whether it says that records were lost, or soon will be.
    pub fn claims_loss(&self, group: &str) -> bool {
        let mut lost = self.samples("lagtop_consumergroup_lost_records", group);
        let mut soon = self.samples("lagtop_consumergroup_data_loss_in_seconds", group);
        lost.any(|sample| !sample.ends_with(" 0")) || soon.next().is_some()
    }

    pub fn polls(&self) -> u64 {
        let mut lines = self.0.lines();
        let count = lines.find_map(|line| line.strip_prefix("lagtop_polls_total "));
        count.unwrap().parse().unwrap()
    }
}

/// The address of a relay that holds back each of the broker's replies.
pub fn far_from(broker: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, broker) = (listener.local_addr().unwrap(), broker.parse().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || relay(client, broker));
        }
    });
    address.to_string()
}

fn relay(mut client: TcpStream, broker: SocketAddr) -> io::Result<()> {
    let mut server = TcpStream::connect(broker)?;
    let advertised = |it: SocketAddr| [&b"127.0.0.1\0\0"[..], &it.port().to_be_bytes()].concat();
    let (theirs, ours) = (advertised(broker), advertised(client.local_addr()?));
    loop {
        server.write_all(&read_frame(&mut client)?)?;
        let mut reply = read_frame(&mut server)?;
        while let Some(at) = reply.windows(theirs.len()).position(|it| it == theirs) {
            reply[at..][..ours.len()].copy_from_slice(&ours);
        }
        thread::sleep(DELAY);
        client.write_all(&reply)?;
    }
}

fn read_frame(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    Ok([&length[..], &body].concat())
}
