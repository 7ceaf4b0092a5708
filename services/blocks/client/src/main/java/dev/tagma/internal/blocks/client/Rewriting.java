package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Payload;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Writes a block again with the bytes that were read: probes, sets fences, and commits. See
 * {@link Request.Rewrite}. Its result is empty if it has succeeded, and else says why it gave up.
 */
final class Rewriting extends Errand<Optional<String>> {
  private final BlockId block;
  private final Stamp base;
  private final Optional<Content> content;
  private final boolean needsAll;
  private final Numbering numbering;
  private final Set<Integer> busy = new HashSet<>();
  private final Set<Integer> unwilling = new HashSet<>();
  private final Set<Integer> askedToFence = new HashSet<>();
  private @Nullable Committing committing;

  /**
   * Makes one.
   *
   * @param needsAll whether every server must grant the probe. A server that is left out may hold a
   *     half-committed write, whose write-back the fences would stop. So a quorum is enough only
   *     for a block that earlier fences may have made unreadable
   */
  Rewriting(Exchange exchange, BlockId block, Candidate read, boolean needsAll) {
    super(exchange, needsAll);
    this.block = block;
    this.needsAll = needsAll;
    base = read.stamp;
    content = read.content();
    numbering = new Numbering(shape);
  }

  boolean mayHaveFenced() {
    return committing != null;
  }

  @Override
  void begin() {
    advance();
  }

  @Override
  void onImpatience() {
    if (committing != null) {
      committing.onImpatience();
    } else if (needsAll) {
      finish(Optional.of("not every server took part in time"));
      return;
    } else {
      numbering.aimAgain();
    }
    advance();
  }

  private void advance() {
    if (committing == null) {
      if (!numbering.isSafe() && !awaitsAny()) {
        numbering.aimAgain();
      }
      if (!numbering.isSafe() || numbering.grants().size() < probesNeeded()) {
        shape.everyServer().forEach(this::probe);
        return;
      }
      if (numbering.target() <= base.number()) {
        finish(Optional.of("the servers granted too low a number"));
        return;
      }
      committing = new Committing(this, block, stamp(), this::advance);
    }
    Committing commit = committing;
    shape.everyServer().forEach(server -> fence(server, commit));
    commit.send();
    if (commit.isOver()) {
      finish(Optional.empty());
    }
  }

  private int probesNeeded() {
    return needsAll ? shape.servers() : shape.quorum();
  }

  private Stamp stamp() {
    return new Stamp(numbering.target(), base.digest());
  }

  /** A probe is for zeros, so that it stages nothing. Its grant is shown to nobody. */
  private void probe(int server) {
    if (unwilling.contains(server) || !numbering.needsAsking(server) || !busy.add(server)) {
      return;
    }
    ask(
        server,
        request(server, true, new Stamp(numbering.target(), Stamp.ZEROS), Payload.NONE),
        Reply.Granted.class,
        granted -> {
          busy.remove(server);
          // The number must not change once fences are set.
          if (committing == null) {
            numbering.add(server, granted);
            advance();
          }
        },
        refusal -> {
          busy.remove(server);
          unwilling.add(server);
          if (committing == null && shape.servers() - unwilling.size() < probesNeeded()) {
            finish(Optional.of("server " + server + ": " + refusal.reason()));
          } else {
            advance();
          }
        });
  }

  private void fence(int server, Committing commit) {
    if (askedToFence.add(server)) {
      Payload payload = content.map(all -> all.payloadFor(server)).orElse(Payload.NONE);
      ask(
          server,
          request(server, false, stamp(), payload),
          Reply.Granted.class,
          granted -> {
            if (granted.number() == numbering.target()) {
              commit.add(server, granted.grant());
            }
            advance();
          },
          refusal -> advance());
    }
  }

  private Request request(int server, boolean isProbe, Stamp stamp, Payload payload) {
    return new Request.Rewrite(
        base, isProbe, new Request.Prepare(block, stamp, numbering.vouchersFor(server), payload));
  }
}
