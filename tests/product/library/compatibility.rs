//! The manual's table of APIs is what the engine advertises.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::Shop;

#[test]
fn the_documented_apis_are_the_advertised_ones() {
    // Length, then ApiVersions at version 0, a correlation id and no client id.
    const REQUEST: [u8; 14] = [0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 0xff, 0xff];
    let shop = Shop::new(1, 0);
    let mut connection = TcpStream::connect(shop.listen(0).unwrap()).unwrap();
    connection.write_all(&REQUEST).unwrap();
    // Length, correlation id, error code and the number of APIs.
    let mut head = [0; 14];
    connection.read_exact(&mut head).unwrap();
    let mut read_number = || {
        let mut bytes = [0; 2];
        connection.read_exact(&mut bytes).unwrap();
        u16::from_be_bytes(bytes)
    };
    let mut advertised: Vec<_> = (0..head[13])
        .map(|_| [(); 3].map(|()| read_number()))
        .collect();
    advertised.sort();

    let rows = include_str!("../../../docs/compatibility.md").lines();
    let documented = rows.filter_map(|row| {
        let cells: Vec<_> = row.strip_prefix("| ")?.split('|').map(str::trim).collect();
        let key = cells[0].parse().ok()?;
        let (oldest, newest) = cells[2].split_once('-').unwrap_or((cells[2], cells[2]));
        Some([key, oldest.parse().unwrap(), newest.parse().unwrap()])
    });
    assert_eq!(documented.collect::<Vec<[u16; 3]>>(), advertised);
}
