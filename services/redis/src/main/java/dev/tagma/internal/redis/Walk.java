package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.kv.redis.Verb;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Answers {@code KEYS} or {@code DBSIZE} by asking for one page after another. */
final class Walk {
  /** What RESP adds to a key at most, beside the length that a page holds. */
  private static final int KEY_FRAMING_BYTES = 7;

  private final Sender sender;
  private final Bounds bounds;
  private final Memory.Account account;
  private final Command command;
  private final Consumer<Supplier<Reply>> done;
  private final List<Reply.Page> pages = new ArrayList<>();
  private long count;
  private long held;

  Walk(
      Sender sender,
      Bounds bounds,
      Memory.Account account,
      Command command,
      Consumer<Supplier<Reply>> done) {
    this.sender = sender;
    this.bounds = bounds;
    this.account = account;
    this.command = command;
    this.done = done;
  }

  /** Returns the reply inside a block, which is one operation and so has only the first page. */
  static Reply inOneStep(Command command, Reply reply) {
    if (!(reply instanceof Reply.Page page)) {
      return reply;
    }
    return page.next().isEmpty()
        ? total(command, page.count(), List.of(page))
        : Reply.error(
            command.verb() + " has too many keys to go through inside MULTI; send it outside");
  }

  void start() {
    ask(command);
  }

  private void ask(Command step) {
    sender.send(List.of(step), replies -> take(replies.get(0)), this::end);
  }

  private void take(Reply reply) {
    if (!(reply instanceof Reply.Page page)) {
      end(reply);
      return;
    }
    count += page.count();
    if (!page.keys().isEmpty()) {
      pages.add(new Reply.Page(page.count(), page.keys(), Optional.empty()));
      long bytes = page.keys().size() + page.count() * KEY_FRAMING_BYTES;
      held += bytes;
      account.hold(bytes);
    }
    long limit = bounds.keyListBytes();
    if (held > limit) {
      end(Reply.error("the matching keys are over the limit of " + limit + " bytes; use SCAN"));
    } else if (page.next().isEmpty()) {
      end(total(command, count, pages));
    } else {
      ask(command.resumedAt(page.next().get()));
    }
  }

  private void end(Reply reply) {
    done.accept(() -> {
      account.free(held);
      return reply;
    });
  }

  /** Keys that were both written and expired between two pages can take a count below 0. */
  private static Reply total(Command command, long count, List<Reply.Page> pages) {
    return command.verb() == Verb.KEYS
        ? new Resp.KeyList(pages)
        : new Reply.Int(Math.max(count, 0));
  }
}
