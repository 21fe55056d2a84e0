//! Brokers that advertise addresses which lead nowhere, on the mock.

use tokio::net::{TcpListener, TcpSocket};

use super::{
    faults::{is_whole, poll},
    mock::Mock,
};
use crate::{
    cluster::{
        Cluster, Scope,
        remote::{Properties, Remote},
    },
    route::Route,
};

/// Has each broker advertise a port that is ours, and closed.
fn hide(mock: &Mock) -> Vec<TcpSocket> {
    let mut world = mock.world.lock();
    let closed = world.ports.iter().map(|_| TcpSocket::new_v4().unwrap());
    let closed: Vec<_> = closed.collect();
    for socket in &closed {
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        world.advertised.push(socket.local_addr().unwrap().port());
    }
    closed
}

async fn mapping(mock: &Mock, ports: &[u16]) -> Remote {
    let advertised = mock.world.lock().advertised.clone();
    let maps = (advertised.iter().zip(ports))
        .map(|(from, to)| format!("127.0.0.1:{from}=127.0.0.1:{to}").parse().unwrap());
    let mut properties = Properties::default();
    properties.route = Route::new(maps.collect(), None).unwrap();
    (Remote::open(Some(&mock.address()), &properties).await).unwrap()
}

async fn failure(remote: Remote) -> String {
    let error = remote.snapshot(&Scope::default()).await.unwrap_err();
    error.to_string()
}

#[tokio::test]
async fn several_brokers_need_the_maps_that_the_error_prints() {
    let mock = Mock::start(3, 3).await;
    let (closed, ports) = (hide(&mock), mock.world.lock().ports.clone());
    let error = failure(mock.client().await).await;
    for socket in &closed {
        let flag = format!("--map {}=HOST:PORT", socket.local_addr().unwrap());
        assert!(error.contains(&flag), "{error}");
    }
    assert!(is_whole(&poll(&mapping(&mock, &ports).await).await, 3));

    let error = failure(mapping(&mock, &[ports[0], ports[1], ports[1]]).await).await;
    assert!(error.contains("both lead to"), "{error}");
}

#[tokio::test]
async fn a_tunnel_that_leads_nowhere_is_not_taken_for_a_wrong_protocol() {
    let (mock, tunnel) = (Mock::start(2, 2).await, TcpListener::bind("127.0.0.1:0"));
    let (_closed, tunnel) = (hide(&mock), tunnel.await.unwrap());
    let ports = [
        mock.world.lock().ports[0],
        tunnel.local_addr().unwrap().port(),
    ];
    tokio::spawn(async move { while tunnel.accept().await.is_ok() {} });
    let gap = poll(&mapping(&mock, &ports).await).await.gaps.remove(0);
    let mapped = format!("(mapped to 127.0.0.1:{}) hung up", ports[1]);
    assert!(
        gap.contains(&mapped) && gap.contains("tunnel is open"),
        "{gap}"
    );
}

#[tokio::test]
async fn an_only_broker_is_reached_through_the_bootstrap_address() {
    let (mock, other) = (Mock::start(1, 2).await, Mock::start(1, 0).await);
    other.world.lock().strangers.insert(0);
    let _closed = hide(&mock);
    let [closed, foreign] = [mock.world.lock().advertised[0], other.world.lock().ports[0]];
    for (advertised, is_frozen) in [(closed, false), (foreign, false), (foreign, true)] {
        mock.world.lock().advertised = vec![advertised];
        other.world.lock().frozen.extend(is_frozen.then_some(0));
        let remote = mock.client().await;
        assert!(is_whole(&poll(&remote).await, 2));
        other.world.lock().seen.clear();
        let snapshot = poll(&remote).await;
        assert!(is_whole(&snapshot, 2) && other.world.lock().seen.is_empty());
        assert_eq!(snapshot.addresses[&0], format!("127.0.0.1:{advertised}"));
    }
}

#[tokio::test]
async fn a_map_to_the_bootstrap_address_costs_an_only_broker_no_request() {
    let mock = Mock::start(1, 2).await;
    let requests = async |remote: Remote| {
        remote.topic_names().await.unwrap();
        remote.traffic().unwrap().requests
    };
    let direct = requests(mock.client().await).await;
    let (_closed, ports) = (hide(&mock), mock.world.lock().ports.clone());
    assert_eq!(requests(mapping(&mock, &ports).await).await, direct);
    assert!(is_whole(&poll(&mapping(&mock, &ports).await).await, 2));
}
