package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Payload;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Voucher;
import dev.tagma.internal.codec.Digest;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Writes one whole block: prepares it at a quorum under one number, and then commits it. */
final class Writing extends Errand<Stamp> {
  private final BlockId block;
  private final Optional<Content> content;
  private final Digest digest;

  private final Numbering numbering;
  private final Runnable onPrepared;
  private final Set<Integer> enlisted = new TreeSet<>();
  private final Set<Integer> busy = new HashSet<>();
  private final Set<Integer> holders = new HashSet<>();
  private final Set<Integer> unwilling = new HashSet<>();
  private @Nullable Committing committing;
  private boolean impatient;

  Writing(Exchange exchange, BlockId block, byte[] bytes, Runnable onPrepared) {
    super(exchange, false);
    this.onPrepared = onPrepared;
    this.block = block;
    content = exchange.coder.encode(bytes);
    digest = content.map(Content::digest).orElse(Stamp.ZEROS);
    numbering = new Numbering(shape);
  }

  /** To go on under a higher number could make the write take effect twice. */
  @Override
  boolean isFinal(Reply.Refusal why) {
    return why == Reply.Refusal.FENCED || super.isFinal(why);
  }

  @Override
  void begin() {
    enlisted.addAll(favourites());
    advance();
  }

  @Override
  void onImpatience() {
    impatient = true;
    if (committing == null) {
      numbering.aimAgain();
    } else {
      committing.onImpatience();
    }
    advance();
  }

  private void advance() {
    // To climb is the last resort: a number that is asked for and not used leaves pieces staged.
    if (numbering.hasQuorum() && !numbering.isSafe()) {
      enlistAll();
      if (impatient || !awaitsAny()) {
        numbering.aimAgain();
      }
    }
    Stamp stamp = new Stamp(numbering.target(), digest);
    boolean isPrepared =
        committing == null && numbering.isSafe() && numbering.grants().size() >= shape.quorum();
    if (isPrepared) {
      committing = new Committing(this, block, stamp, this::advance);
    }
    Committing commit = committing;
    if (commit != null) {
      numbering.grants().forEach(commit::add);
      commit.send();
    }
    if (isPrepared) {
      onPrepared.run();
    }
    if (commit == null || commit.needsGrants()) {
      if (impatient || !unwilling.isEmpty() || (commit != null && commit.wasRefused())) {
        enlistAll();
      }
      askEnlisted();
    }
    if (commit != null && commit.isOver()) {
      finish(stamp);
    }
  }

  private void enlistAll() {
    if (enlisted.addAll(shape.everyServer())) {
      askEnlisted();
    }
  }

  private void askEnlisted() {
    for (int server : enlisted) {
      if (!busy.contains(server) && !unwilling.contains(server) && numbering.needsAsking(server)) {
        prepare(server, new Stamp(numbering.target(), digest));
      }
    }
  }

  private void prepare(int server, Stamp stamp) {
    boolean isBare = holders.contains(server);
    Payload payload =
        isBare ? Payload.NONE : content.map(all -> all.payloadFor(server)).orElse(Payload.NONE);
    List<Voucher.Shown> vouchers = stamp.number() == 0 ? List.of() : numbering.vouchersFor(server);

    busy.add(server);
    ask(
        server,
        new Request.Prepare(block, stamp, vouchers, payload),
        Reply.Granted.class,
        granted -> {
          busy.remove(server);
          holders.add(server);
          numbering.add(server, granted);
          advance();
        },
        refusal -> {
          busy.remove(server);
          holders.remove(server);
          // A later commit has swept the piece away, and it can be sent again.
          if (!isBare || refusal != Reply.Refusal.MISSING) {
            unwilling.add(server);
            exchange.standing.wasLate(server);
          }
          advance();
        });
  }
}
