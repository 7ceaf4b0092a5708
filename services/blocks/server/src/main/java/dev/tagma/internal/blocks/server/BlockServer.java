package dev.tagma.internal.blocks.server;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.CommittedWrite;
import dev.tagma.internal.blocks.Mac128;
import dev.tagma.internal.blocks.NumberedMessage;
import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.BlockCoder;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.coding.FragmentProof;
import dev.tagma.internal.blocks.coding.PreparePayload;
import dev.tagma.internal.blocks.coding.StoredFragment;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.time.Clock;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The server's side of the Loft protocol, which answers prepares, commits and reads. See sections
 * 3.3 and 3.5 of the Loft paper (Hendricks, Ganger and Reiter, 2007). A server trusts no client,
 * and never talks to another server.
 */
public final class BlockServer implements GroupCommitHandler.Responder {
  /**
   * How many writes of one block a client may have staged, or twice this with write-backs and
   * rewrites. The limit bounds the size of a block's record.
   */
  static final int STAGED_PER_BLOCK = 256;

  /**
   * The parts of a store's configuration that a server enforces.
   *
   * @param stagedPerClient how many writes a client may have staged before its prepares are refused
   *     (Loft paper, section 3.2). Its write-backs and rewrites may go up to twice that, so that it
   *     can still read and repair
   */
  public record Settings(
      CodeParameters codeParams,
      VolumeCatalogue catalogue,
      Map<ClientId, Caller.Role> roles,
      int stagedPerClient) {}

  private final int self;
  private final Settings settings;
  private final CodeParameters codeParams;
  private final ServerMacs serverMacs;
  private final BlockStorage storage;
  private final BlockCoder coder;
  private final RecentWrites recent;

  public BlockServer(
      int self, Settings settings, ServerMacs serverMacs, BlockStorage storage, Clock clock) {
    this.self = self;
    this.settings = settings;
    this.serverMacs = serverMacs;
    this.storage = storage;
    codeParams = settings.codeParams();
    coder = new BlockCoder(codeParams);
    recent = new RecentWrites(clock);
  }

  @Override
  public byte[] answer(ClientId client, byte[] message) {
    NumberedMessage<BlockRequest> request =
        NumberedMessage.decode(message, in -> BlockRequest.read(in, codeParams));
    return new NumberedMessage<>(request.id(), handle(client, request.message())).encode();
  }

  @Override
  public boolean isDirty() {
    return storage.isDirty();
  }

  @Override
  public void sync() {
    storage.sync();
  }

  BlockReply handle(ClientId client, BlockRequest request) {
    if (request instanceof BlockRequest.OfBlock ofBlock
        && !settings.catalogue().contains(ofBlock.block())) {
      return BlockReply.Refusal.NO_SUCH_BLOCK;
    } else if (request instanceof BlockRequest.Prepare prepare) {
      return write(client, prepare);
    } else if (request instanceof BlockRequest.Rewrite rewrite) {
      return rewrite(client, rewrite);
    } else if (request instanceof BlockRequest.WriteBack writeBack) {
      return writeBack(client, writeBack);
    } else if (request instanceof BlockRequest.Commit commit) {
      return commit(commit);
    } else if (request instanceof BlockRequest.Read read) {
      return read(read);
    } else if (request instanceof BlockRequest.ListBlocks listBlocks) {
      return storage.isRebuilding()
          ? BlockReply.Refusal.REBUILDING
          : new BlockReply.BlockList(storage.listBlocks(listBlocks.block()));
    } else if (request instanceof BlockRequest.EndRebuild endRebuild) {
      return endRebuild(client, endRebuild);
    }
    return storage.status();
  }

  private BlockReply write(ClientId client, BlockRequest.Prepare prepare) {
    if (role(client) == Caller.Role.READ_ONLY) {
      return BlockReply.Refusal.READ_ONLY;
    }
    BlockReply reply = prepare(client, prepare, 1);
    if (reply instanceof BlockReply.Prepared) {
      recent.add(prepare.block());
    }
    return reply;
  }

  /**
   * Handles an admin's probe or rewrite. A probe only reserves a number, and a rewrite also sets
   * the fence. {@link BlockRequest.Rewrite} explains why this is safe.
   */
  private BlockReply rewrite(ClientId client, BlockRequest.Rewrite rewrite) {
    BlockId block = rewrite.block();
    if (role(client) != Caller.Role.ADMIN) {
      return BlockReply.Refusal.NOT_ADMIN;
    }
    if ((rewrite.isProbe() && recent.mayContain(block))
        || storage.blockRecord(block).latest().timestamp().isAfter(rewrite.readTimestamp())) {
      return BlockReply.Refusal.IN_USE;
    }
    BlockReply reply = prepare(client, rewrite.prepare(), 2);
    if (reply instanceof BlockReply.Prepared prepared) {
      BlockRecord blockRecord = storage.blockRecord(block);
      BlockRecord next = blockRecord.withReserved(prepared.number());
      WriteTimestamp timestamp =
          new WriteTimestamp(prepared.number(), rewrite.prepare().timestamp().digest());
      storage.replace(block, blockRecord, rewrite.isProbe() ? next : next.withFence(timestamp));
    }
    return reply;
  }

  /**
   * Chooses the number of a prepare's timestamp, and prepares it (Loft paper, sections 3.3.2 and
   * 3.5). A request for number 0 gets the number after the latest commit. Any other gets
   * {@code min(wanted, max(highest, proven) + 1)}, so that numbers cannot skip. For example, if
   * this server's highest number is 7 and f+1 timestamp proofs reach 9, a request for 20 gets 10.
   */
  private BlockReply prepare(ClientId client, BlockRequest.Prepare prepare, long limitFactor) {
    // A rebuilding server may have forgotten commits, so its reply could lead a writer to a number
    // that is too low.
    if (storage.isRebuilding()) {
      return BlockReply.Refusal.REBUILDING;
    }
    BlockRecord blockRecord = storage.blockRecord(prepare.block());
    long wanted = prepare.timestamp().number();
    long number = wanted == 0
        ? blockRecord.latest().timestamp().number() + 1
        : Math.min(wanted, Math.max(blockRecord.highest(), provenNumber(prepare)) + 1);
    return stageAndAck(
        client,
        prepare.block(),
        blockRecord,
        new WriteTimestamp(number, prepare.timestamp().digest()),
        prepare.payload(),
        limitFactor);
  }

  /**
   * Returns the (f+1)-th highest number among the valid timestamp proofs, which some correct server
   * must have reached. Returns 0 if fewer than f+1 proofs are valid.
   */
  private long provenNumber(BlockRequest.Prepare prepare) {
    return serverMacs.verifyTimestampProofs(prepare.block(), prepare.timestampProofs()).stream()
        .sorted(Comparator.reverseOrder())
        .skip(codeParams.f())
        .findFirst()
        .orElse(0L);
  }

  /**
   * Prepares a timestamp for a reader, if it is proven that a client wrote exactly this timestamp.
   * The proof is this server's own latest commit, its own nonce, or f+1 prepare acks. A proof of
   * the number alone, as in section 3.5 of the Loft paper, would let a read-only client commit its
   * own bytes under the current number and win the tie.
   */
  private BlockReply writeBack(ClientId client, BlockRequest.WriteBack writeBack) {
    BlockRecord blockRecord = storage.blockRecord(writeBack.block());
    boolean isProven = blockRecord.latest().timestamp().equals(writeBack.timestamp())
        || writeBack.nonces().stream()
            .anyMatch(serverMacs.nonce(writeBack.block(), writeBack.timestamp())::matches)
        || serverMacs
                .verifyAcks(writeBack.block(), writeBack.timestamp(), writeBack.acks())
                .size()
            > codeParams.f();
    return isProven
        ? stageAndAck(
            client, writeBack.block(), blockRecord, writeBack.timestamp(), writeBack.payload(), 2)
        : BlockReply.Refusal.UNPROVEN;
  }

  /**
   * Verifies and stores the server's fragment, records the write as staged, and returns a prepare
   * ack (Loft paper, section 3.3.2, {@code s_prepare_common}).
   *
   * @param limitFactor the factor on the client's limits on staged writes: 1 for a write, and 2 for
   *     a write-back or a rewrite
   */
  private BlockReply stageAndAck(
      ClientId client,
      BlockId block,
      BlockRecord blockRecord,
      WriteTimestamp timestamp,
      PreparePayload payload,
      long limitFactor) {
    if (blockRecord.wouldStage(timestamp)
        && (storage.stagedBy(client) >= limitFactor * settings.stagedPerClient()
            || blockRecord.stagedBy(client) >= limitFactor * STAGED_PER_BLOCK)) {
      return BlockReply.Refusal.FULL;
    }
    // Store no fragment for a block of zeros, or for a write that a later commit has already
    // overwritten here. No reader will need it.
    if (!timestamp.isZeros() && !blockRecord.latest().timestamp().isAfter(timestamp)) {
      if (!(payload instanceof PreparePayload.None)) {
        Optional<StoredFragment> fragment =
            verifyPayload(payload).filter(valid -> valid.digest().equals(timestamp.digest()));
        if (fragment.isEmpty()) {
          return BlockReply.Refusal.INCONSISTENT;
        }
        storage.putFragment(block, timestamp.digest(), fragment.get());
      } else if (!storage.hasFragment(block, timestamp.digest())) {
        return BlockReply.Refusal.MISSING;
      }
    }
    BlockRecord next = blockRecord.withPrepare(timestamp, client);
    storage.replace(block, blockRecord, next);
    return new BlockReply.Prepared(
        timestamp.number(),
        serverMacs.prepareAck(block, timestamp),
        blockRecord.floor(),
        blockRecord.highest(),
        serverMacs.timestampProof(block, next.highest()));
  }

  /**
   * Returns this server's fragment from a payload, or empty if the payload is not consistent with
   * its checksum.
   */
  private Optional<StoredFragment> verifyPayload(PreparePayload payload) {
    if (payload instanceof PreparePayload.Fragment own
        && coder.isConsistent(own.checksum(), self, own.bytes())) {
      return Optional.of(
          new StoredFragment(new FragmentProof(own.checksum(), List.of()), own.bytes()));
    }
    return payload instanceof PreparePayload.WholeBlock whole
        ? coder
            .encodeAndVerify(whole.checksum(), whole.data())
            .map(encoded -> encoded.storedFragmentOf(self))
        : Optional.empty();
  }

  /**
   * Commits a write that has valid prepare acks from a quorum, and drops the earlier versions (Loft
   * paper, section 3.3.2, {@code s_rpc_commit}). This server need not have its own fragment,
   * because the acks prove that m correct servers have theirs.
   */
  private BlockReply commit(BlockRequest.Commit commit) {
    BlockRecord blockRecord = storage.blockRecord(commit.block());
    // In the paper an old commit succeeds, because a later write has overwritten it. A rewrite only
    // repeats older bytes, so reporting success for a commit below its fence would lose that write.
    if (blockRecord.fence().isAfter(commit.timestamp())
        && !commit.timestamp().equals(blockRecord.latest().timestamp())) {
      return BlockReply.Refusal.FENCED;
    }
    if (commit.timestamp().isAfter(blockRecord.latest().timestamp())) {
      Map<Integer, Mac128> nonces =
          serverMacs.verifyAcks(commit.block(), commit.timestamp(), commit.acks());
      if (nonces.size() < codeParams.quorum()) {
        return BlockReply.Refusal.UNPROVEN;
      }
      storage.replace(
          commit.block(),
          blockRecord,
          blockRecord.withCommit(new CommittedWrite(commit.timestamp(), nonces)));
    }
    return BlockReply.DONE;
  }

  /**
   * Returns the latest commit and, if requested, a fragment (Loft paper, section 3.3.3). The server
   * does not verify the fragment, since the reader does.
   */
  private BlockReply read(BlockRequest.Read read) {
    BlockRecord blockRecord = storage.blockRecord(read.block());
    Digest version = read.version().orElse(blockRecord.latest().timestamp().digest());
    return new BlockReply.ReadResult(
        blockRecord.latest(),
        storage.isRebuilding(),
        blockRecord.hasUnfinished() && !recent.contains(read.block()),
        read.withFragment() && !version.equals(WriteTimestamp.ZEROS)
            ? storage.fragment(read.block(), version)
            : Optional.empty());
  }

  /**
   * Ends this server's rebuild. A server cannot verify that it has been rebuilt, so it believes
   * only an admin who names the current loss id and the same volumes.
   */
  private BlockReply endRebuild(ClientId client, BlockRequest.EndRebuild endRebuild) {
    if (role(client) != Caller.Role.ADMIN
        || !endRebuild.volumes().equals(settings.catalogue().digest())
        || (storage.isRebuilding() && endRebuild.lossId() != storage.status().lossId())) {
      return BlockReply.Refusal.REBUILDING;
    }
    storage.setLossId(0);
    return BlockReply.DONE;
  }

  private Caller.Role role(ClientId client) {
    return settings.roles().getOrDefault(client, Caller.Role.READ_ONLY);
  }
}
