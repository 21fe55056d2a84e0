//! A webhook receiver on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;
use serde_json::Value;

use super::wait_for;

#[derive(Clone, Debug)]
pub struct Post {
    pub at: Instant,
    pub head: String,
    pub body: Value,
}

pub struct Hook {
    pub address: String,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl Hook {
    pub fn start() -> Self {
        Self::answering(|_| "200 OK")
    }

    /// `answer` gets the number of earlier posts, and gives the status, with any headers after it.
    pub fn answering(answer: impl Fn(usize) -> &'static str + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let posts = Arc::<Mutex<Vec<_>>>::default();
        let taken = posts.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(post) = read(&stream) else { continue };
                let earlier = taken.lock().len();
                taken.lock().push(post);
                let _ = write!(
                    stream,
                    "HTTP/1.1 {}\r\ncontent-length: 0\r\n\r\n",
                    answer(earlier)
                );
            }
        });
        Self { address, posts }
    }

    pub fn url(&self) -> String {
        format!("http://{}/hooks/hunter2", self.address)
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().clone()
    }

    /// Waits for the post with this index, and returns its body.
    #[track_caller]
    pub fn gets(&self, index: usize) -> Value {
        wait_for(&format!("post {index}"), || {
            Some(self.posts.lock().get(index)?.body.clone())
        })
    }
}

/// `None` if the sender died part way.
fn read(stream: &TcpStream) -> Option<Post> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).ok()? > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))?;
    let mut body = vec![0; length.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let (at, body) = (Instant::now(), serde_json::from_slice(&body).unwrap());
    Some(Post { at, head, body })
}
