use std::future::pending;

use rustix::net::sockopt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::*;

const PATIENCE: Duration = Duration::from_secs(60);

fn address(text: &str) -> Address {
    Address::parse(text, None).unwrap()
}

#[test]
fn a_map_needs_both_ports_and_ignores_letter_case() {
    let maps = |texts: &[&str]| texts.iter().map(|it| it.parse().unwrap()).collect();
    let route = Route::new(maps(&["Kafka-1:9092 = [::1]:1"]), None).unwrap();
    let route = route.or(Route::new(maps(&["kafka-1:9092=b:2", "c:3=d:4"]), None).unwrap());
    for (advertised, reachable) in [("kafka-1:9092", "[::1]:1"), ("c:3", "d:4"), ("c:4", "c:4")] {
        assert_eq!(route.reachable(&address(advertised)).to_string(), reachable);
    }
    for text in ["a:1", "a:1=19092", "a=b:1", "a:1=HOST:PORT", "a:1=b:2=c:3"] {
        assert!(text.parse::<Mapping>().is_err(), "{text}");
    }
    let twice = Route::new(maps(&["a:1=b:2", "A:1=b:3"]), None);
    assert!(twice.unwrap_err().contains("mapped to two"));
}

#[test]
fn a_proxy_is_shown_and_refused_without_its_password() {
    for (url, shown) in [
        ("SOCKS5H://bastion", "socks5h://bastion:1080"),
        ("socks5://[::1]:9/", "socks5://[::1]:9"),
        ("http://me:hunter2@/#@p:1", "http://USER:PASSWORD@p:1"),
    ] {
        assert_eq!(format!("{:?}", url.parse::<Proxy>().unwrap()), shown);
    }
    for url in ["me:hunter2@p:1", "socks4://p:1", "http://me:hunter2", ""] {
        assert!(url.parse::<Proxy>().unwrap_err().starts_with("must"));
    }
}

#[tokio::test]
async fn a_silent_address_yields_to_the_next_and_the_socket_is_kept_alive() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (silent, live) = (([127, 0, 0, 1], 0).into(), listener.local_addr().unwrap());
    let open = |address| async move {
        match address == silent {
            true => pending().await,
            false => tcp::open(address).await,
        }
    };
    let socket = tcp::to_any(vec![silent, live], open).await.unwrap();
    assert_eq!(socket.peer_addr().unwrap(), live);
    assert!(sockopt::socket_keepalive(&socket).unwrap());
}

/// What a proxy was sent before it gave these replies and hung up, and what became of it.
async fn through(url: &str, server: &str, replies: &[&[u8]]) -> (Vec<u8>, Unreached) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy: Proxy = (format!("{url}{}", listener.local_addr().unwrap()).parse()).unwrap();
    let serve = async {
        let (mut socket, mut seen) = (listener.accept().await.unwrap().0, Vec::new());
        for reply in replies {
            seen.reserve(1024);
            socket.read_buf(&mut seen).await.unwrap();
            socket.write_all(reply).await.unwrap();
        }
        seen
    };
    let (route, server) = (Route::from(proxy), address(server));
    let (seen, outcome) = tokio::join!(serve, route.connect(&server, PATIENCE));
    (seen, outcome.unwrap_err())
}

#[tokio::test]
async fn names_resolve_at_the_proxy_only_where_that_is_asked_for() {
    let refusing: &[&[u8]] = &[b"\x05\0", b"\x05\x05\0\x01\0\0\0\0\0\0"];
    let (seen, why) = through("socks5h://", "kafka.invalid:9", refusing).await;
    assert!(seen.ends_with(b"\x03\x0dkafka.invalid\0\x09"), "{seen:?}");
    assert!(why.hop == Hop::Server && why.to_string().contains("(connection refused)"));

    let (seen, _) = through("socks5://", "127.1:9", refusing).await;
    assert!(seen.ends_with(b"\x01\x7f\0\0\x01\0\x09"), "{seen:?}");

    let denying: &[&[u8]] = &[b"HTTP/1.1 407 No\r\n\r\n"];
    let (seen, why) = through("http://me:a%40b@", "kafka.invalid:9", denying).await;
    let seen = String::from_utf8(seen).unwrap();
    assert!(seen.starts_with("CONNECT kafka.invalid:9 ") && seen.contains("Basic bWU6YUBi\r"));
    assert_eq!(why.hop, Hop::ProxyLogin);
}

#[tokio::test]
async fn nonsense_from_a_proxy_is_put_down_to_the_proxy() {
    for url in ["socks5h://", "http://"] {
        for reply in [&b"SSH-2.0-OpenSSH\r\n"[..], b"\x05", b""] {
            let (_, why) = through(url, "kafka.invalid:9", &[reply]).await;
            assert_eq!(why.hop, Hop::Proxy, "{url} {why}");
        }
    }
    for method in 1..=u8::MAX {
        let (_, why) = through("socks5h://", "kafka.invalid:9", &[&[5, method]]).await;
        assert_ne!(why.hop, Hop::Server, "{why}");
    }
}
