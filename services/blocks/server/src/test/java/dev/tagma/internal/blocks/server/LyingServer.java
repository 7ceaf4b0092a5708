package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Commitment;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Label;
import dev.tagma.internal.blocks.Piece;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Tag;
import dev.tagma.internal.blocks.Voucher;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.Scheduler;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A server that has a few vices, and gives in to them at a rate of its own. */
final class LyingServer implements SimServer.Conduct {
  private enum Vice {
    SILENCE,
    NONSENSE,
    FORGETTING,
    NUMBERS,
    BAD_TAGS,
    BAD_FRAGMENTS,
    OTHER_VERSIONS,
    EVER_NEWER
  }

  private final World world;
  private final Scheduler chance;
  private final SimServer self;
  private final Loot loot;
  private final List<Vice> vices = new ArrayList<>();
  private final double rate;

  LyingServer(World world, SimServer self, Loot loot) {
    this.world = world;
    this.self = self;
    this.loot = loot;
    chance = world.scheduler;
    for (int count = 1 + chance.random().nextInt(4); count > 0; count--) {
      vices.add(chance.pick(List.of(Vice.values())));
    }
    rate = chance.pick(List.of(0.2, 0.6, 1.0));
  }

  @Override
  public @Nullable Reply answer(Request request, Function<Request, Reply> honestly) {
    if (request instanceof Request.Commit commit) {
      loot.learn(new Loot.Version(commit.block(), commit.stamp()), commit.grants());
    } else if (request instanceof Request.Prepare prepare) {
      Stamp likely = new Stamp(
          self.dossier(prepare.block()).latest().stamp().number() + 1,
          prepare.stamp().digest());
      loot.learn(new Loot.Version(prepare.block(), likely), List.of());
    }
    if (!chance.chance(rate)) {
      return honestly.apply(request);
    }
    return switch (chance.pick(vices)) {
      case SILENCE -> null;
      case NONSENSE ->
        chance.chance(0.2) ? Reply.DONE : chance.pick(List.of(Reply.Refusal.values()));
      case FORGETTING -> forget(request, honestly);
      case NUMBERS -> shiftNumbers(request, honestly);
      case BAD_TAGS -> spoilTags(honestly.apply(request));
      case BAD_FRAGMENTS -> spoilFragment(honestly.apply(request));
      case EVER_NEWER ->
        request instanceof Request.Read
            ? found(
                new Commitment(
                    new Stamp(1_000 + chance.micros(), Digest.of(world.randomBlock())), Map.of()),
                Optional.empty())
            : honestly.apply(request);
      case OTHER_VERSIONS -> claimAnother(request, honestly);
    };
  }

  private Reply forget(Request request, Function<Request, Reply> honestly) {
    if (request instanceof Request.Commit) {
      return Reply.DONE;
    } else if (request instanceof Request.Survey) {
      return new Reply.Surveyed(List.of());
    } else if (request instanceof Request.Prepare prepare) {
      return grant(
          prepare.block(),
          new Stamp(Math.max(1, prepare.stamp().number()), prepare.stamp().digest()),
          0);
    }
    return request instanceof Request.Read && chance.chance(0.3)
        ? found(Commitment.INITIAL, Optional.empty())
        : honestly.apply(request);
  }

  private Reply shiftNumbers(Request request, Function<Request, Reply> honestly) {
    Reply reply = honestly.apply(request);
    if (request instanceof Request.Prepare prepare && reply instanceof Reply.Granted granted) {
      long number = chance.chance(0.4) ? Decoder.NUMBER_LIMIT - 1 : chance.shift(granted.number());
      return grant(
          prepare.block(), new Stamp(number, prepare.stamp().digest()), Math.max(0, number - 1));
    }
    return reply;
  }

  private Reply spoilTags(Reply reply) {
    if (reply instanceof Reply.Granted real) {
      return new Reply.Granted(
          real.number(),
          new Grant(real.grant().nonce(), spoil(real.grant().tags())),
          real.committed(),
          real.rival(),
          new Voucher(real.voucher().number(), spoil(real.voucher().tags())));
    }
    return reply instanceof Reply.Found real
        ? found(new Commitment(real.latest().stamp(), Map.of(0, new Tag(1, 2))), real.piece())
        : reply;
  }

  private List<Tag> spoil(List<Tag> tags) {
    return tags.stream().map(tag -> chance.chance(0.5) ? tag : new Tag(0, 0)).toList();
  }

  /** Sends other bytes under the true label, or under one that all liars' bytes match. */
  private Reply spoilFragment(Reply reply) {
    if (!(reply instanceof Reply.Found real) || real.piece().isEmpty()) {
      return reply;
    }
    Label label = real.piece().get().label();
    byte[] bytes = new byte[world.shape.fragmentBytes()];
    List<Digest> hashes = chance.chance(0.5)
        ? label.allHashes()
        : Collections.nCopies(world.shape.servers(), Digest.of(bytes));
    return found(real.latest(), Optional.of(new Piece(new Label(label.checksum(), hashes), bytes)));
  }

  private Reply claimAnother(Request request, Function<Request, Reply> honestly) {
    if (request instanceof Request.WriteBack back) {
      return grant(back.block(), back.stamp(), 0);
    } else if (request instanceof Request.Read read) {
      Stamp stamp = loot.pick(read.block()).stamp();
      return found(
          new Commitment(stamp, loot.noncesOf(stamp)),
          Optional.ofNullable(loot.contents.get(read.version().orElse(stamp.digest())))
              .map(content -> content.pieceOf(self.index)));
    }
    return forget(request, honestly);
  }

  private Reply grant(BlockId block, Stamp stamp, long committed) {
    return new Reply.Granted(
        stamp.number(),
        self.seals.grant(block, stamp),
        committed,
        committed,
        self.seals.voucher(block, stamp.number()));
  }

  private static Reply found(Commitment latest, Optional<Piece> piece) {
    return new Reply.Found(latest, false, false, piece);
  }
}
