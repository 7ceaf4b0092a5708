package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.CommittedWrite;
import dev.tagma.internal.blocks.Mac128;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.TimestampProof;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.FragmentProof;
import dev.tagma.internal.blocks.coding.StoredFragment;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.engine.Scheduler;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The behaviour of a Byzantine server. It picks a few kinds of misbehaviour at random, and applies
 * one of them to a fixed fraction of its requests.
 */
final class ByzantineServerBehaviour implements SimBlockServer.Behaviour {
  private enum Misbehaviour {
    SILENCE,
    WRONG_REPLY_TYPE,
    FORGETTING,
    FALSE_NUMBERS,
    BAD_MACS,
    BAD_FRAGMENTS,
    OTHER_VERSIONS,
    EVER_NEWER_VERSIONS
  }

  private final SimBlockStore sim;
  private final Scheduler scheduler;
  private final SimBlockServer self;
  private final AdversaryKnowledge adversary;
  private final List<Misbehaviour> misbehaviours = new ArrayList<>();
  private final double rate;

  ByzantineServerBehaviour(SimBlockStore sim, SimBlockServer self, AdversaryKnowledge adversary) {
    this.sim = sim;
    this.self = self;
    this.adversary = adversary;
    scheduler = sim.scheduler;
    for (int count = 1 + scheduler.random().nextInt(4); count > 0; count--) {
      misbehaviours.add(scheduler.pick(List.of(Misbehaviour.values())));
    }
    rate = scheduler.pick(List.of(0.2, 0.6, 1.0));
  }

  @Override
  public @Nullable BlockReply answer(
      BlockRequest request, Function<BlockRequest, BlockReply> correctServer) {
    if (request instanceof BlockRequest.Commit commit) {
      adversary.learn(
          new AdversaryKnowledge.Version(commit.block(), commit.timestamp()), commit.acks());
    } else if (request instanceof BlockRequest.Prepare prepare) {
      WriteTimestamp likely = new WriteTimestamp(
          self.blockRecord(prepare.block()).latest().timestamp().number() + 1,
          prepare.timestamp().digest());
      adversary.learn(new AdversaryKnowledge.Version(prepare.block(), likely), List.of());
    }
    if (!scheduler.chance(rate)) {
      return correctServer.apply(request);
    }
    return switch (scheduler.pick(misbehaviours)) {
      case SILENCE -> null;
      case WRONG_REPLY_TYPE ->
        scheduler.chance(0.2)
            ? BlockReply.DONE
            : scheduler.pick(List.of(BlockReply.Refusal.values()));
      case FORGETTING -> forget(request, correctServer);
      case FALSE_NUMBERS -> shiftNumbers(request, correctServer);
      case BAD_MACS -> corruptMacs(correctServer.apply(request));
      case BAD_FRAGMENTS -> corruptFragment(correctServer.apply(request));
      case EVER_NEWER_VERSIONS ->
        request instanceof BlockRequest.Read
            ? readReply(
                new CommittedWrite(
                    new WriteTimestamp(1_000 + scheduler.micros(), Digest.of(sim.randomBlock())),
                    Map.of()),
                Optional.empty())
            : correctServer.apply(request);
      case OTHER_VERSIONS -> claimOtherVersion(request, correctServer);
    };
  }

  /**
   * Acknowledges prepares and commits without storing them, lists no blocks, and sometimes reports
   * a block as never written.
   */
  private BlockReply forget(
      BlockRequest request, Function<BlockRequest, BlockReply> correctServer) {
    if (request instanceof BlockRequest.Commit) {
      return BlockReply.DONE;
    } else if (request instanceof BlockRequest.ListBlocks) {
      return new BlockReply.BlockList(List.of());
    } else if (request instanceof BlockRequest.Prepare prepare) {
      return preparedReply(
          prepare.block(),
          new WriteTimestamp(
              Math.max(1, prepare.timestamp().number()), prepare.timestamp().digest()),
          0);
    }
    return request instanceof BlockRequest.Read && scheduler.chance(0.3)
        ? readReply(CommittedWrite.INITIAL, Optional.empty())
        : correctServer.apply(request);
  }

  private BlockReply shiftNumbers(
      BlockRequest request, Function<BlockRequest, BlockReply> correctServer) {
    BlockReply reply = correctServer.apply(request);
    if (request instanceof BlockRequest.Prepare prepare
        && reply instanceof BlockReply.Prepared prepared) {
      long number =
          scheduler.chance(0.4) ? Decoder.NUMBER_LIMIT - 1 : scheduler.perturb(prepared.number());
      return preparedReply(
          prepare.block(),
          new WriteTimestamp(number, prepare.timestamp().digest()),
          Math.max(0, number - 1));
    }
    return reply;
  }

  private BlockReply corruptMacs(BlockReply reply) {
    if (reply instanceof BlockReply.Prepared real) {
      return new BlockReply.Prepared(
          real.number(),
          new PrepareAck(real.ack().nonce(), corruptSome(real.ack().macs())),
          real.floor(),
          real.previousHighest(),
          new TimestampProof(
              real.timestampProof().number(), corruptSome(real.timestampProof().macs())));
    }
    return reply instanceof BlockReply.ReadResult real
        ? readReply(
            new CommittedWrite(real.latest().timestamp(), Map.of(0, new Mac128(1, 2))),
            real.fragment())
        : reply;
  }

  private List<Mac128> corruptSome(List<Mac128> macs) {
    return macs.stream()
        .map(mac -> scheduler.chance(0.5) ? mac : new Mac128(0, 0))
        .toList();
  }

  /**
   * Replaces the fragment in a reply with zeros. It keeps the true proof, or forges a proof that
   * the zeros of all Byzantine servers match.
   */
  private BlockReply corruptFragment(BlockReply reply) {
    if (!(reply instanceof BlockReply.ReadResult real) || real.fragment().isEmpty()) {
      return reply;
    }
    FragmentProof proof = real.fragment().get().proof();
    byte[] bytes = new byte[sim.codeParams.fragmentBytes()];
    List<Digest> hashes = scheduler.chance(0.5)
        ? proof.allHashes()
        : Collections.nCopies(sim.codeParams.servers(), Digest.of(bytes));
    return readReply(
        real.latest(),
        Optional.of(new StoredFragment(new FragmentProof(proof.checksum(), hashes), bytes)));
  }

  private BlockReply claimOtherVersion(
      BlockRequest request, Function<BlockRequest, BlockReply> correctServer) {
    if (request instanceof BlockRequest.WriteBack writeBack) {
      return preparedReply(writeBack.block(), writeBack.timestamp(), 0);
    } else if (request instanceof BlockRequest.Read read) {
      WriteTimestamp timestamp = adversary.pick(read.block()).timestamp();
      return readReply(
          new CommittedWrite(timestamp, adversary.noncesOf(timestamp)),
          Optional.ofNullable(
                  adversary.encodedBlocks.get(read.version().orElse(timestamp.digest())))
              .map(encoded -> encoded.storedFragmentOf(self.index)));
    }
    return forget(request, correctServer);
  }

  private BlockReply preparedReply(BlockId block, WriteTimestamp timestamp, long committed) {
    return new BlockReply.Prepared(
        timestamp.number(),
        self.serverMacs.prepareAck(block, timestamp),
        committed,
        committed,
        self.serverMacs.timestampProof(block, timestamp.number()));
  }

  private static BlockReply readReply(CommittedWrite latest, Optional<StoredFragment> fragment) {
    return new BlockReply.ReadResult(latest, false, false, fragment);
  }
}
