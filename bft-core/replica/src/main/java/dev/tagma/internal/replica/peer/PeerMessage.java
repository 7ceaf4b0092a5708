package dev.tagma.internal.replica.peer;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.Vouch;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;

/**
 * A message between replicas that is common to all protocols. Its first byte is one of the tags
 * declared here. A protocol's own messages travel on the same connections, after the tag
 * {@link #PROTOCOL}.
 */
public sealed interface PeerMessage extends Encodable {
  int PROTOCOL = 0;
  int FORWARD = 1;
  int OFFER = 2;
  int WANT_BATCHES = 3;
  int WANT_HISTORY = 4;
  int HISTORY = 5;
  int WANT_STATE = 6;
  int STATE = 7;
  int COMPLAINED = 8;
  int COMPACT_BATCH = 9;
  int ENDORSEMENT = 10;
  int HAS_STATE = 11;
  int NEW_KEY = 12;
  int RENEWAL_VOTED = 13;
  int ASK_TO_RECOVER = 14;
  int MAY_RECOVER = 15;
  int STEPPING_DOWN = 16;
  int ABORT = 17;
  int LAGGING = 18;
  int RUNNING_TIME = 19;
  int ASK_TO_VOUCH = 20;
  int VOUCHED = 21;
  int REPLY_MACS = 22;

  int MAX_WANTED_BATCHES = 1024;
  int MAX_HISTORY_SLOTS = 4 * CheckpointInterval.MAX_WINDOW;

  static PeerMessage read(int tag, Decoder in) {
    return switch (tag) {
      case FORWARD -> new Forward(Envelope.read(in));
      case OFFER -> new Offer(Batch.read(in));
      case COMPACT_BATCH ->
        new CompactBatch(
            Digest.read(in),
            Batch.read(in),
            in.list(Limits.BATCH_ENVELOPES, CompactBatch.Gap::read));
      case WANT_BATCHES -> new WantBatches(in.list(MAX_WANTED_BATCHES, Digest::read));
      case WANT_HISTORY -> new WantHistory(in.number(), in.upTo(MAX_HISTORY_SLOTS));
      case HISTORY -> new HistoryPart(in.number(), in.list(MAX_HISTORY_SLOTS, Digest::read));
      case WANT_STATE -> WantState.read(in);
      case STATE -> StatePart.read(in);
      case ENDORSEMENT -> new Endorsement(Digest.read(in), Signature.read(in));
      case HAS_STATE -> new HasState();
      case NEW_KEY -> NewKey.read(in);
      case RENEWAL_VOTED -> new RenewalVoted(Envelope.read(in));
      case ASK_TO_RECOVER -> new AskToRecover(in.number());
      case MAY_RECOVER -> new MayRecover(in.number());
      case STEPPING_DOWN -> new SteppingDown(in.number());
      case ABORT -> new OfAbort(AbortMessage.read(in));
      case LAGGING -> new Lagging(in.number());
      case RUNNING_TIME -> new RunningTime(in.number());
      case ASK_TO_VOUCH -> AskToVouch.read(in);
      case VOUCHED -> new Vouched(Digest.read(in), Vouch.read(in));
      case REPLY_MACS ->
        new ReplyMacs(
            Position.read(in),
            CommitLevel.read(in),
            in.list(Limits.BATCH_ENVELOPES, ReplyMacs.Entry::read));
      case COMPLAINED -> new Complained(in.list(Limits.REPLICAS, Complaint::read));
      default -> throw Decoder.unknownTag("peer message", tag);
    };
  }

  private static List<Bytes> pieces(Decoder in) {
    return in.list(StateDiff.MAX_PIECES, each -> each.bytes(Limits.FRAME_BYTES));
  }

  /** Encodes one of a protocol's own messages for sending to a peer. */
  static byte[] ofProtocol(Encodable message) {
    return new Encoder().tag(PROTOCOL).value(message).toArray();
  }

  /** A client's envelope, which a backup forwards to the primary. */
  record Forward(Envelope envelope) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(FORWARD).value(envelope);
    }
  }

  /**
   * Asks a backup to vouch for a list of envelopes. It answers with {@link Vouched}.
   *
   * @param macs for each envelope, its client's MAC for this backup
   */
  record AskToVouch(List<EnvelopeId> list, List<Bytes> macs) implements PeerMessage {
    static AskToVouch read(Decoder in) {
      List<EnvelopeId> list = EnvelopeId.readList(in);
      return new AskToVouch(list, in.repeated(list.size(), each -> each.raw(MacKey.MAC_BYTES)));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(ASK_TO_VOUCH).list(list);
      macs.forEach(out::raw);
    }
  }

  /** The answer to an {@link AskToVouch}, with the digest of its list. */
  record Vouched(Digest list, Vouch vouch) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(VOUCHED).value(list).value(vouch);
    }
  }

  /**
   * A backup's MACs of its replies to some envelopes of one slot, for the primary to pass on to
   * their clients. The results are not included.
   */
  record ReplyMacs(Position position, CommitLevel commitLevel, List<Entry> entries)
      implements PeerMessage {
    /** The MAC of the reply to the envelope whose first operation has the number {@code first}. */
    public record Entry(ClientId client, SessionId session, long first, Bytes mac)
        implements Encodable {
      static Entry read(Decoder in) {
        return new Entry(
            ClientId.read(in), SessionId.read(in), in.number(), in.raw(MacKey.MAC_BYTES));
      }

      @Override
      public void writeTo(Encoder out) {
        out.value(client).value(session).number(first).raw(mac);
      }
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(REPLY_MACS).value(position).tag(commitLevel.tag()).list(entries);
    }
  }

  /**
   * Signed complaints: either the sender's own, or the latest that the sender has from each
   * replica.
   */
  record Complained(List<Complaint> complaints) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(COMPLAINED).list(complaints);
    }
  }

  /**
   * A whole batch. Sending it is not a vote: only a protocol's messages assign a batch to a slot,
   * and they name it by digest.
   */
  record Offer(Batch batch) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(OFFER).value(batch);
    }
  }

  /**
   * A batch without the envelopes that their clients have sent to every replica.
   *
   * @param batchDigest the digest of the whole batch
   * @param rest the batch without those envelopes
   * @param gaps the envelopes that are left out
   */
  record CompactBatch(Digest batchDigest, Batch rest, List<Gap> gaps) implements PeerMessage {
    /**
     * An envelope that a compact batch leaves out: its index in the whole batch, and its digest.
     */
    public record Gap(int index, Digest envelope) implements Encodable {
      static Gap read(Decoder in) {
        return new Gap(in.upTo(Limits.BATCH_ENVELOPES), Digest.read(in));
      }

      @Override
      public void writeTo(Encoder out) {
        out.number(index).value(envelope);
      }
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(COMPACT_BATCH).value(batchDigest).value(rest).list(gaps);
    }
  }

  /**
   * Asks a peer for the batches with these digests, most urgent first. The peer answers with an
   * {@link Offer} for each batch that it has on disk, up to a limit on the size of the answer.
   */
  record WantBatches(List<Digest> digests) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_BATCHES).list(digests);
    }
  }

  /**
   * Asks a peer, during a state transfer, for the values that a checkpoint's store holds under some
   * keys.
   *
   * @param id the number of this question, which the {@link StatePart} that answers it repeats
   * @param root the state root of the checkpoint
   */
  record WantState(long id, Digest root, List<Bytes> keys) implements PeerMessage {
    static WantState read(Decoder in) {
      return new WantState(in.number(), Digest.read(in), pieces(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_STATE).number(id).value(root).number(keys.size());
      keys.forEach(out::bytes);
    }
  }

  /**
   * The answer to a {@link WantState}: the values of its first keys, in order, as many as the peer
   * sends at once. The receiver knows the hash that each value must have, so it need not trust the
   * peer.
   */
  record StatePart(long id, List<Bytes> values) implements PeerMessage {
    public static StatePart read(Decoder in) {
      return new StatePart(in.number(), pieces(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(STATE).number(id).number(values.size());
      values.forEach(out::bytes);
    }
  }

  /**
   * Asks a peer, during catch-up, for the digests of the batches in the {@code slots} slots that
   * follow slot {@code after}.
   */
  record WantHistory(long after, int slots) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_HISTORY).number(after).number(slots);
    }
  }

  /**
   * The answer to a {@link WantHistory}: the digests of the batches that follow slot {@code after}.
   * The receiver accepts them only if they lead to a stable checkpoint's history hash.
   */
  record HistoryPart(long after, List<Digest> batches) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(HISTORY).number(after).list(batches);
    }
  }

  /**
   * One executor's signature for an epoch certificate.
   *
   * @param closing the hash of what is signed, which is the closing checkpoint and the change of
   *     configuration
   */
  record Endorsement(Digest closing, Signature signature) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ENDORSEMENT).value(closing).value(signature);
    }
  }

  /**
   * Tells a retiring replica that the sender has a state of the new epoch on its disk. The retiring
   * replica may stop once f+1 new executors have said so.
   */
  record HasState() implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(HAS_STATE);
    }
  }

  /**
   * A key renewal: a recovering replica's fresh keys, which its trusted counter has certified. It
   * counts only if the recovering replica itself sends it, on its usual connection or on a rekey
   * connection. Compare NEW-KEY in section 5.2.2 of the PBFT paper (Castro and Liskov, 2002).
   *
   * @param emptyLog whether the replica gives up its log, and begins the next epoch with an empty
   *     one
   */
  record NewKey(PublicKeys keys, boolean emptyLog, UsigCertificate ui) implements PeerMessage {

    public static NewKey read(Decoder in) {
      return new NewKey(PublicKeys.read(in), in.flag(), UsigCertificate.read(in));
    }

    /**
     * Returns the digest that a replica's trusted counter must certify for a key renewal. It binds
     * the keys to that replica and to the current epoch.
     */
    public static Digest statement(
        ClusterConfig cluster, ReplicaId replica, PublicKeys keys, boolean emptyLog) {
      return SignatureDomain.RENEWAL.bind(cluster, replica, KeyRenewal.content(keys, emptyLog));
    }

    public KeyRenewal renewal() {
      return new KeyRenewal(keys, ui.counter());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_KEY).value(keys).flag(emptyLog).value(ui);
    }
  }

  /**
   * The sender's renewal vote, in an envelope. The primary orders it, and the backups wait to see
   * it ordered, as for a client's request.
   */
  record RenewalVoted(Envelope envelope) implements PeerMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(RENEWAL_VOTED).value(envelope);
    }
  }

  /**
   * Asks a peer whether the sender may restart for proactive recovery now. A peer that agrees
   * answers with {@link MayRecover}.
   *
   * @param tick when the sender asked, by its own count of 50 ms timer ticks. The answer repeats
   *     it, so that the sender can tell when the permission expires
   */
  record AskToRecover(long tick) implements PeerMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(ASK_TO_RECOVER).number(tick);
    }
  }

  /**
   * Tells a peer that it may restart for proactive recovery. The sender puts off its own recovery
   * for a while, so that only one replica is away at a time.
   *
   * @param tick when the peer asked, by its own count of 50 ms timer ticks, copied from its
   *     {@link AskToRecover}. The permission expires a fixed time after that, so a delayed answer
   *     cannot outlast the sender's promise to stay up
   */
  record MayRecover(long tick) implements PeerMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(MAY_RECOVER).number(tick);
    }
  }

  /**
   * The primary of a view steps down: it asks the backups to complain of it, because it is about to
   * restart for proactive recovery.
   */
  record SteppingDown(long view) implements PeerMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(STEPPING_DOWN).number(view);
    }
  }

  /**
   * Tells the primary that the sender's execution has a backlog. The primary proposes nothing while
   * more than f backups say so and are at least two slots behind it.
   *
   * @param executed the last slot that the sender has executed
   */
  record Lagging(long executed) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(LAGGING).number(executed);
    }
  }

  /**
   * The sender's running time, which is about the agreed time plus the time that has elapsed since.
   * It is sent only while it is far ahead of the sender's clock, so that the agreed time keeps
   * moving after clocks have been set back. See {@link BatchClock}.
   */
  record RunningTime(long millis) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(RUNNING_TIME).number(millis);
    }
  }

  /**
   * Carries a message of the agreement to abort an operation that cannot finish. The execution
   * stage handles it.
   */
  record OfAbort(AbortMessage message) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ABORT).value(message);
    }
  }
}
