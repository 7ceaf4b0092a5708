package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/** What a {@link Proposal} would do. */
public sealed interface ProposedAction extends Encodable {
  int CHANGE = 1;
  int BACKUP = 2;
  int RECOVERY = 3;

  /** Reads an action whose configuration must have the execution version of {@code rules}. */
  static ProposedAction read(Decoder in, ExecutionRules rules) {
    int tag = in.tag();
    return switch (tag) {
      case CHANGE ->
        new Change(
            ConfigChange.readAfterRules(rules.readRequested(in), in),
            in.list(Limits.REPLICAS, ReplicaId::read),
            in.list(Limits.REPLICAS, ReplicaId::read),
            in.flag(),
            in.flag() ? OptionalLong.of(in.number()) : OptionalLong.empty());
      case BACKUP -> new Backup();
      case RECOVERY -> new Recovery(in.list(Limits.REPLICAS, ReplicaId::read));
      default -> throw Decoder.unknownTag("action", tag);
    };
  }

  /**
   * A configuration change. It leaves out what can be known only at the last approval: the start
   * values, the first primary, and the keys that replicas get from recoveries in the meantime.
   *
   * @param change the change as it would be in the epoch in which it was proposed
   * @param keepKeys the replicas whose keys the change leaves as they are
   * @param replaced the replicas whose present processes take no part in the new epoch, so that
   *     their objections or silence do not count
   * @param force whether to go on even if replicas object or are silent, since a faulty replica
   *     could otherwise block the change for ever
   * @param time the value to which the agreed time is set back, or empty to leave it
   */
  record Change(
      ConfigChange change,
      List<ReplicaId> keepKeys,
      List<ReplicaId> replaced,
      boolean force,
      OptionalLong time)
      implements ProposedAction {
    /** Returns the action that makes a change to the current configuration, {@code old}. */
    public static Change of(
        ClusterConfig old,
        ConfigChange change,
        Collection<ReplicaId> replaced,
        boolean force,
        OptionalLong time) {
      List<ConfigChange.Member> members = change
          .withStartValues(Collections.nCopies(change.members().size(), 0L))
          .members();
      return new Change(
          change.copy(change.epoch(), members, new ReplicaId(0), Optional.empty()),
          old.replicas().stream()
              .filter(replica -> replica.index() < members.size()
                  && members
                      .get(replica.index())
                      .keys()
                      .equals(old.member(replica).keys()))
              .toList(),
          old.replicas().stream().filter(replaced::contains).toList(),
          force,
          time);
    }

    /**
     * Returns the change, without start values, as it applies to the current configuration. Only
     * recoveries may have ended epochs since it was proposed.
     */
    public ConfigChange forEpoch(ClusterConfig current, ReplicaId firstPrimary) {
      List<ConfigChange.Member> members = new ArrayList<>(change.members());
      for (ReplicaId replica : keepKeys) {
        ConfigChange.Member member = members.get(replica.index());
        members.set(
            replica.index(),
            new ConfigChange.Member(
                member.address(), current.member(replica).keys(), member.usig(), 0));
      }
      return change.copy(current.epoch() + 1, members, firstPrimary, Optional.empty());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(CHANGE)
          .value(change)
          .list(keepKeys)
          .list(replaced)
          .flag(force)
          .flag(time.isPresent());
      time.ifPresent(out::number);
    }
  }

  /** A grant for the proposer to take one backup. */
  record Backup() implements ProposedAction {
    @Override
    public void writeTo(Encoder out) {
      out.tag(BACKUP);
    }
  }

  /** A grant for one proactive recovery of each of these replicas. */
  record Recovery(List<ReplicaId> replicas) implements ProposedAction {
    @Override
    public void writeTo(Encoder out) {
      out.tag(RECOVERY).list(replicas);
    }
  }
}
