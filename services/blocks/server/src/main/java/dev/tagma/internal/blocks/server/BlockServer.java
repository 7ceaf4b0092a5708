package dev.tagma.internal.blocks.server;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.Coder;
import dev.tagma.internal.blocks.Commitment;
import dev.tagma.internal.blocks.Label;
import dev.tagma.internal.blocks.Numbered;
import dev.tagma.internal.blocks.Payload;
import dev.tagma.internal.blocks.Piece;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Tag;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.util.Clock;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The server's half of the protocol. It trusts no client, and talks to no other server. */
public final class BlockServer implements Desk.Clerk {
  /** How many writes of one block a client may have staged. This bounds a dossier's size. */
  static final int STAGED_PER_BLOCK = 256;

  /**
   * What a server is told of its store.
   *
   * @param stagedPerClient how many writes a client may have staged. Its write-backs and rewrites
   *     may double that, so that it can still read and repair
   */
  public record Rules(
      Shape shape, Catalogue catalogue, Map<ClientId, Caller.Role> roles, int stagedPerClient) {}

  private final int self;
  private final Rules rules;
  private final Shape shape;
  private final Seals seals;
  private final Shelf shelf;
  private final Coder coder;
  private final RecentWrites recent;

  public BlockServer(int self, Rules rules, Seals seals, Shelf shelf, Clock clock) {
    this.self = self;
    this.rules = rules;
    this.seals = seals;
    this.shelf = shelf;
    shape = rules.shape();
    coder = new Coder(shape);
    recent = new RecentWrites(clock);
  }

  @Override
  public byte[] answer(ClientId client, byte[] message) {
    Numbered<Request> request = Numbered.decode(message, in -> Request.read(in, shape));
    return new Numbered<>(request.id(), handle(client, request.message())).encode();
  }

  @Override
  public boolean isDirty() {
    return shelf.isDirty();
  }

  @Override
  public void sync() {
    shelf.sync();
  }

  Reply handle(ClientId client, Request request) {
    if (request instanceof Request.OfBlock about && !rules.catalogue().holds(about.block())) {
      return Reply.Refusal.NO_SUCH_BLOCK;
    } else if (request instanceof Request.Prepare prepare) {
      return write(client, prepare);
    } else if (request instanceof Request.Rewrite rewrite) {
      return rewrite(client, rewrite);
    } else if (request instanceof Request.WriteBack back) {
      return writeBack(client, back);
    } else if (request instanceof Request.Commit commit) {
      return commit(commit);
    } else if (request instanceof Request.Read read) {
      return read(read);
    } else if (request instanceof Request.Survey survey) {
      return shelf.isRebuilding()
          ? Reply.Refusal.REBUILDING
          : new Reply.Surveyed(shelf.survey(survey.block()));
    } else if (request instanceof Request.Rebuilt rebuilt) {
      return rebuilt(client, rebuilt);
    }
    return shelf.condition();
  }

  private Reply write(ClientId client, Request.Prepare prepare) {
    if (role(client) == Caller.Role.READ_ONLY) {
      return Reply.Refusal.READ_ONLY;
    }
    Reply reply = prepare(client, prepare, 1);
    if (reply instanceof Reply.Granted) {
      recent.add(prepare.block());
    }
    return reply;
  }

  /** See {@link Request.Rewrite}. */
  private Reply rewrite(ClientId client, Request.Rewrite rewrite) {
    BlockId block = rewrite.block();
    if (role(client) != Caller.Role.ADMIN) {
      return Reply.Refusal.NOT_ADMIN;
    }
    if ((rewrite.isProbe() && recent.mayContain(block))
        || shelf.dossier(block).latest().stamp().isAfter(rewrite.base())) {
      return Reply.Refusal.IN_USE;
    }
    Reply reply = prepare(client, rewrite.prepare(), 2);
    if (reply instanceof Reply.Granted granted) {
      Dossier dossier = shelf.dossier(block);
      Dossier next = dossier.reserving(granted.number());
      Stamp stamp = new Stamp(granted.number(), rewrite.prepare().stamp().digest());
      shelf.replace(block, dossier, rewrite.isProbe() ? next : next.fencing(stamp));
    }
    return reply;
  }

  private Reply prepare(ClientId client, Request.Prepare prepare, long allowances) {
    // What it would say of its commits could lead a writer to a number that is too low.
    if (shelf.isRebuilding()) {
      return Reply.Refusal.REBUILDING;
    }
    Dossier dossier = shelf.dossier(prepare.block());
    long wanted = prepare.stamp().number();
    long number = wanted == 0
        ? dossier.latest().stamp().number() + 1
        : Math.min(wanted, Math.max(dossier.highest(), vouched(prepare)) + 1);
    return grant(
        client,
        prepare.block(),
        dossier,
        new Stamp(number, prepare.stamp().digest()),
        prepare.payload(),
        allowances);
  }

  /** Returns a number that some correct server has reached. */
  private long vouched(Request.Prepare prepare) {
    return seals.checkVouchers(prepare.block(), prepare.vouchers()).stream()
        .sorted(Comparator.reverseOrder())
        .skip(shape.f())
        .findFirst()
        .orElse(0L);
  }

  /** A proof of the number alone would let a read-only client win a tie with a block of its own. */
  private Reply writeBack(ClientId client, Request.WriteBack back) {
    Dossier dossier = shelf.dossier(back.block());
    boolean isProven = dossier.latest().stamp().equals(back.stamp())
        || back.nonces().stream().anyMatch(seals.nonce(back.block(), back.stamp())::matches)
        || seals.checkGrants(back.block(), back.stamp(), back.grants()).size() > shape.f();
    return isProven
        ? grant(client, back.block(), dossier, back.stamp(), back.payload(), 2)
        : Reply.Refusal.UNPROVEN;
  }

  private Reply grant(
      ClientId client,
      BlockId block,
      Dossier dossier,
      Stamp stamp,
      Payload payload,
      long allowances) {
    if (dossier.wouldStage(stamp)
        && (shelf.stagedBy(client) >= allowances * rules.stagedPerClient()
            || dossier.stagedBy(client) >= allowances * STAGED_PER_BLOCK)) {
      return Reply.Refusal.FULL;
    }
    // No reader needs a piece of what this server has overwritten.
    if (!stamp.isZeros() && !dossier.latest().stamp().isAfter(stamp)) {
      if (!(payload instanceof Payload.None)) {
        Optional<Piece> piece =
            pieceOf(payload).filter(valid -> valid.digest().equals(stamp.digest()));
        if (piece.isEmpty()) {
          return Reply.Refusal.INCONSISTENT;
        }
        shelf.putPiece(block, stamp.digest(), piece.get());
      } else if (!shelf.hasPiece(block, stamp.digest())) {
        return Reply.Refusal.MISSING;
      }
    }
    Dossier next = dossier.granting(stamp, client);
    shelf.replace(block, dossier, next);
    return new Reply.Granted(
        stamp.number(),
        seals.grant(block, stamp),
        dossier.floor(),
        dossier.highest(),
        seals.voucher(block, next.highest()));
  }

  private Optional<Piece> pieceOf(Payload payload) {
    if (payload instanceof Payload.Fragment own && coder.fits(own.checksum(), self, own.bytes())) {
      return Optional.of(new Piece(new Label(own.checksum(), List.of()), own.bytes()));
    }
    return payload instanceof Payload.Whole whole
        ? coder.adopt(whole.checksum(), whole.data()).map(content -> content.pieceOf(self))
        : Optional.empty();
  }

  /** It may come before this server's piece, or without one: m correct servers have theirs. */
  private Reply commit(Request.Commit commit) {
    Dossier dossier = shelf.dossier(commit.block());
    // A later commit answers for an earlier write only if it is a new value, which a rewrite is
    // not.
    if (dossier.fence().isAfter(commit.stamp())
        && !commit.stamp().equals(dossier.latest().stamp())) {
      return Reply.Refusal.FENCED;
    }
    if (commit.stamp().isAfter(dossier.latest().stamp())) {
      Map<Integer, Tag> nonces = seals.checkGrants(commit.block(), commit.stamp(), commit.grants());
      if (nonces.size() < shape.quorum()) {
        return Reply.Refusal.UNPROVEN;
      }
      shelf.replace(
          commit.block(), dossier, dossier.committing(new Commitment(commit.stamp(), nonces)));
    }
    return Reply.DONE;
  }

  private Reply read(Request.Read read) {
    Dossier dossier = shelf.dossier(read.block());
    Digest version = read.version().orElse(dossier.latest().stamp().digest());
    return new Reply.Found(
        dossier.latest(),
        shelf.isRebuilding(),
        dossier.hasUnfinished() && !recent.contains(read.block()),
        read.withPiece() && !version.equals(Stamp.ZEROS)
            ? shelf.piece(read.block(), version)
            : Optional.empty());
  }

  /** A server cannot check that it was rebuilt, so it takes that from no ordinary client. */
  private Reply rebuilt(ClientId client, Request.Rebuilt rebuilt) {
    if (role(client) != Caller.Role.ADMIN
        || !rebuilt.volumes().equals(rules.catalogue().digest())
        || (shelf.isRebuilding() && rebuilt.loss() != shelf.condition().loss())) {
      return Reply.Refusal.REBUILDING;
    }
    shelf.setLoss(0);
    return Reply.DONE;
  }

  private Caller.Role role(ClientId client) {
    return rules.roles().getOrDefault(client, Caller.Role.READ_ONLY);
  }
}
