//! A scripted web server on loopback.

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    task::JoinSet,
};

pub struct WebServer {
    pub url: String,
    _task: JoinSet<()>,
}

impl WebServer {
    /// `answer` gets a request's head and body, and gives a status and a body.
    pub async fn start(answer: fn(&str) -> (u16, String)) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut task = JoinSet::new();
        task.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (mut socket, mut request) = (BufReader::new(socket), String::new());
                while socket.read_line(&mut request).await.unwrap() > 2 {}
                let length = request
                    .lines()
                    .find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
                let mut body = (&mut socket).take(length.unwrap_or(0));
                body.read_to_string(&mut request).await.unwrap();
                let (status, body) = answer(&request);
                let reply = format!(
                    "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                socket.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        Self { url, _task: task }
    }
}
