//! A KIP-848 group gains and loses members. Brokers may reconcile at their own pace, so it is asked things
//! only when it has settled.

use kacrab_protocol::generated::{consumer_group_heartbeat_request::TopicPartitions, *};

use super::{
    connection::text,
    offsets::Claim,
    script::{PARTITIONS, Script, named},
};
use crate::support::wait_until;

struct Member {
    claim: Claim,
    owned: Vec<TopicPartitions>,
}

pub fn play(script: &mut Script) {
    let mut members: Vec<Member> = Vec::new();
    for (round, joins) in [true, true, false, false].into_iter().enumerate() {
        if joins {
            members.push(Member::join(script, round));
        } else {
            let leaver = members.remove(script.random.usize(..members.len()));
            probe(
                script,
                &Claim {
                    generation: -1,
                    ..leaver.claim
                },
            );
        }
        settle(script, &mut members);
        for _ in 0..40 {
            let member = script.random.choice(&members).map(|it| it.claim.clone());
            match (script.random.u8(..10), member) {
                (0..5, Some(member)) => script.offset_request(&member),
                (5, Some(member)) => script.commit(&member.shifted(1)),
                (6, Some(member)) => probe(script, &member.shifted(5)),
                (7, _) => probe(script, &Claim::stranger(1)),
                (8, _) => script.commit(&Claim::stranger(1)),
                _ => script.offset_request(&Claim::outsider()),
            }
        }
        if members.is_empty() {
            // An empty group passes to the classic protocol with its offsets.
            super::classic::Group::default().change(script);
            script.observe_group();
            script.fetch_offsets();
        }
    }
}

fn request(script: &Script, claim: &Claim) -> ConsumerGroupHeartbeatRequestData {
    ConsumerGroupHeartbeatRequestData::default()
        .with_group_id(script.group.clone())
        .with_member_id(claim.member.clone())
        .with_instance_id(claim.instance.clone())
        .with_member_epoch(claim.generation)
}

fn probe(script: &mut Script, claim: &Claim) {
    let code = named(script.broker.ask(&request(script, claim), 1).error_code);
    script.note(format!("heartbeat by {}: {code:?}", claim.label));
}

fn settle(script: &mut Script, members: &mut [Member]) {
    let count = |member: &Member| {
        member
            .owned
            .iter()
            .map(|it| it.partitions.len())
            .sum::<usize>()
    };
    wait_until("the group to settle", || {
        for member in members.iter_mut() {
            member.heartbeat(script, request(script, &member.claim));
        }
        let is_shared_out = members.iter().map(count).sum::<usize>() == PARTITIONS as usize;
        members.is_empty()
            || (is_shared_out && script.describe_consumers().group_state.as_str() == "Stable")
    });
    let shares: Vec<_> = members.iter().map(count).collect();
    script.note(format!("settled with shares {shares:?}"));
}

impl Member {
    fn join(script: &mut Script, number: usize) -> Self {
        let claim = Claim {
            label: format!("member {number}"),
            member: format!("member-{number}").into(),
            instance: script.random.bool().then(|| format!("pod-{number}").into()),
            generation: 0,
        };
        let first = request(script, &claim)
            .with_rebalance_timeout_ms(300_000)
            .with_subscribed_topic_names(Some(vec![script.topic.clone()]))
            .with_topic_partitions(Some(Vec::new()));
        let mut member = Self {
            claim,
            owned: Vec::new(),
        };
        member.heartbeat(script, first.clone());
        let twin = first.with_member_id(text("twin"));
        let mut flawed = vec![
            twin.clone().with_rebalance_timeout_ms(-1),
            twin.clone().with_subscribed_topic_names(None),
            twin.clone().with_instance_id(None).with_member_epoch(-2),
            twin.clone().with_server_assignor(Some(text("magic"))),
            twin.clone()
                .with_instance_id(None)
                .with_subscribed_topic_regex(Some(text("["))),
        ];
        flawed.extend(member.claim.instance.is_some().then_some(twin));
        let codes = flawed
            .iter()
            .map(|it| named(script.broker.ask(it, 1).error_code));
        let codes: Vec<_> = codes.collect();
        script.note(format!("flawed joins: {codes:?}"));
        member
    }

    fn heartbeat(&mut self, script: &mut Script, request: ConsumerGroupHeartbeatRequestData) {
        let response = script
            .broker
            .ask(&request.with_topic_partitions(Some(self.owned.clone())), 1);
        assert_eq!(response.error_code, 0, "{response:?}");
        self.claim.generation = response.member_epoch;
        if let Some(assignment) = response.assignment {
            let topics = assignment.topic_partitions.into_iter();
            let topics = topics.map(|it| {
                TopicPartitions::default()
                    .with_topic_id(it.topic_id)
                    .with_partitions(it.partitions)
            });
            self.owned = topics.collect();
        }
    }
}
