//! A classic group is taken through its states, and asked things by the right and the wrong callers.

use bytes::{BufMut, Bytes, BytesMut};
use kacrab_protocol::{KafkaString, generated::*};

use super::{
    connection::{Connection, text},
    offsets::Claim,
    script::{Script, named},
};
use crate::support::wait_until;

/// It has a connection of its own, on which its join can wait.
struct Member {
    connection: Connection,
    join_version: i16,
    id: KafkaString,
    instance: Option<KafkaString>,
    is_waiting: bool,
}

#[derive(Default)]
pub struct Group {
    members: Vec<Member>,
    generation: i32,
    /// Static members that were replaced.
    fenced: Vec<Claim>,
}

pub fn play(script: &mut Script) {
    let mut group = Group::default();
    for _ in 0..200 {
        let claim = group.some_claim(script);
        match script.random.u8(..20) {
            0..5 => group.change(script),
            5..7 => heartbeat(script, &claim),
            _ => script.offset_request(&claim),
        }
    }
}

fn heartbeat(script: &mut Script, claim: &Claim) {
    let version = script
        .random
        .i16(if claim.instance.is_some() { 3 } else { 0 }..=4);
    let request = HeartbeatRequestData::default()
        .with_group_id(script.group.clone())
        .with_member_id(claim.member.clone())
        .with_group_instance_id(claim.instance.clone())
        .with_generation_id(claim.generation);
    let code = named(script.broker.ask(&request, version).error_code);
    script.note(format!("heartbeat v{version} by {}: {code:?}", claim.label));
}

impl Group {
    pub fn some_claim(&self, script: &mut Script) -> Claim {
        let member = script.random.choice(self.members.iter().enumerate());
        let member = member.map(|(place, member)| Claim {
            label: format!("member {place}"),
            member: member.id.clone(),
            instance: member.instance.clone(),
            generation: self.generation,
        });
        let claim = match script.random.u8(..10) {
            0..5 => member,
            5 => member.map(|it| it.shifted(-1)),
            6 => script.random.choice(&self.fenced).cloned(),
            7 => Some(Claim::stranger(script.random.i32(-1..2))),
            _ => None,
        };
        claim.unwrap_or_else(Claim::outsider)
    }

    /// One step that the group's state allows.
    pub fn change(&mut self, script: &mut Script) {
        let state = script.describe(5).group_state;
        match (script.random.u8(..10), state.as_str()) {
            (_, "Dead" | "Empty") => self.add(script),
            (0..2, _) if self.members.len() < 3 => self.add(script),
            (2..4, _) => self.remove(script),
            (_, "PreparingRebalance") => self.rejoin_the_rest(script),
            (_, "CompletingRebalance") => self.sync(script),
            (4..8, _) => self.replace_a_static_member(script),
            _ => self.remove(script),
        }
        if self.members.iter().all(|member| member.is_waiting) {
            self.receive_joins(script);
        }
    }

    fn add(&mut self, script: &mut Script) {
        let join_version = script.random.i16(0..=9);
        let is_static = join_version >= 5 && script.random.bool();
        let mut member = Member {
            connection: Connection::open(&script.address),
            join_version,
            id: KafkaString::default(),
            instance: is_static.then(|| format!("pod-{}", script.random.u32(..)).into()),
            is_waiting: false,
        };
        script.note(format!("join v{join_version}, static {is_static}"));
        member.send_join(script);
        if join_version >= 4 && !is_static {
            member.id = member.receive_join(script).member_id;
            member.send_join(script);
        }
        wait_until("the join to arrive", || {
            script.describe(5).members.len() > self.members.len()
        });
        let mut ids = script
            .describe(5)
            .members
            .into_iter()
            .map(|it| it.member_id);
        member.id = ids
            .find(|id| self.members.iter().all(|it| it.id != *id))
            .unwrap();
        self.members.push(member);
    }

    fn rejoin_the_rest(&mut self, script: &mut Script) {
        for member in self.members.iter_mut().filter(|it| !it.is_waiting) {
            member.send_join(script);
        }
        self.receive_joins(script);
    }

    fn receive_joins(&mut self, script: &mut Script) {
        for member in self.members.iter_mut().filter(|it| it.is_waiting) {
            let joined = member.receive_join(script);
            assert_eq!(joined.leader == member.id, !joined.members.is_empty());
            self.generation = joined.generation_id;
        }
    }

    fn sync(&mut self, script: &mut Script) {
        let assignments = self.members.iter().skip(1).map(|member| {
            SyncGroupRequestAssignment::default()
                .with_member_id(member.id.clone())
                .with_assignment(Bytes::from_static(&[0, 0, 0, 0, 0, 0, 255, 255, 255, 255]))
        });
        let request = SyncGroupRequestData::default()
            .with_group_id(script.group.clone())
            .with_generation_id(self.generation)
            .with_protocol_type(Some(text("consumer")))
            .with_protocol_name(Some(text("range")))
            .with_assignments(assignments.collect());
        let version = script.random.i16(0..=5);
        for member in &mut self.members {
            member
                .connection
                .send(&request.clone().with_member_id(member.id.clone()), version);
        }
        for member in &mut self.members {
            let synced = member.connection.receive::<SyncGroupRequestData>(version);
            script.note(format!("sync v{version}: {synced:?}"));
        }
    }

    fn replace_a_static_member(&mut self, script: &mut Script) {
        let Some(member) = self.members.iter_mut().find(|it| it.instance.is_some()) else {
            return;
        };
        self.fenced.push(Claim {
            label: "a replaced member".into(),
            member: std::mem::take(&mut member.id),
            instance: member.instance.clone(),
            generation: self.generation,
        });
        member.send_join(script);
        member.id = member.receive_join(script).member_id;
    }

    fn remove(&mut self, script: &mut Script) {
        let mut member = self
            .members
            .remove(script.random.usize(..self.members.len()));
        let version = script.random.i16(0..=5);
        let request = LeaveGroupRequestData::default().with_group_id(script.group.clone());
        let identity = match &member.instance {
            Some(_) => MemberIdentity::default().with_group_instance_id(member.instance.clone()),
            None => MemberIdentity::default().with_member_id(member.id.clone()),
        };
        let stranger = MemberIdentity::default().with_member_id(text("stranger"));
        let request = match version {
            ..3 => request.with_member_id(member.id.clone()),
            _ => request.with_members(vec![identity, stranger]),
        };
        let response = script.broker.ask(&request, version);
        let codes: Vec<_> = response
            .members
            .iter()
            .map(|it| named(it.error_code))
            .collect();
        script.note(format!(
            "leave v{version}: {:?} {codes:?}",
            named(response.error_code)
        ));
        if member.is_waiting {
            member.receive_join(script);
        }
    }
}

impl Member {
    fn send_join(&mut self, script: &Script) {
        let mut metadata = BytesMut::new();
        metadata.put_i16(0);
        let subscription =
            ConsumerProtocolSubscriptionData::default().with_topics(vec![script.topic.clone()]);
        subscription.write(&mut metadata, 0).unwrap();
        let protocol = JoinGroupRequestProtocol::default().with_name(text("range"));
        let request = JoinGroupRequestData::default()
            .with_group_id(script.group.clone())
            .with_session_timeout_ms(300_000)
            .with_rebalance_timeout_ms(300_000)
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
            .with_protocol_type(text("consumer"))
            .with_protocols(vec![protocol.with_metadata(metadata.freeze())]);
        self.connection.send(&request, self.join_version);
        self.is_waiting = true;
    }

    fn receive_join(&mut self, script: &mut Script) -> JoinGroupResponseData {
        self.is_waiting = false;
        let joined = self
            .connection
            .receive::<JoinGroupRequestData>(self.join_version);
        let protocol = joined.protocol_name.clone().unwrap_or_default();
        script.note(format!(
            "joined: {:?}, generation {}, '{protocol}'",
            named(joined.error_code),
            joined.generation_id
        ));
        joined
    }
}
