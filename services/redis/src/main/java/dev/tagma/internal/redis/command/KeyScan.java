package dev.tagma.internal.redis.command;

import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.kv.redis.RedisVerb;
import dev.tagma.internal.redis.resp.RespWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Answers one {@code KEYS} or {@code DBSIZE} command, by requesting page after page from the
 * cluster and combining the pages.
 */
public final class KeyScan {
  /**
   * The most bytes by which a key is larger in RESP than in a page, which already stores its
   * length.
   */
  private static final int KEY_FRAMING_BYTES = 7;

  private final OperationSender sender;
  private final RedisGatewayLimits limits;
  private final ConnectionMemoryBudget.Account account;
  private final RedisCommand command;
  private final Consumer<Supplier<RedisReply>> onReply;
  private final List<RedisReply.Page> pages = new ArrayList<>();
  private long count;
  /** The bytes of the keys found so far, which are charged to {@link #account}. */
  private long chargedBytes;

  public KeyScan(
      OperationSender sender,
      RedisGatewayLimits limits,
      ConnectionMemoryBudget.Account account,
      RedisCommand command,
      Consumer<Supplier<RedisReply>> done) {
    this.sender = sender;
    this.limits = limits;
    this.account = account;
    this.command = command;
    this.onReply = done;
  }

  /**
   * Returns the reply to {@code KEYS} or {@code DBSIZE} inside a {@code MULTI} block. A block is a
   * single operation and gets only the first page, so the reply is an error if more pages follow.
   */
  static RedisReply replyFromSinglePage(RedisCommand command, RedisReply reply) {
    if (!(reply instanceof RedisReply.Page page)) {
      return reply;
    }
    return page.next().isEmpty()
        ? combinePages(command, page.count(), List.of(page))
        : RedisReply.error(
            command.verb() + " has too many keys to go through inside MULTI; send it outside");
  }

  public void start() {
    requestPage(command);
  }

  private void requestPage(RedisCommand pageCommand) {
    sender.send(List.of(pageCommand), replies -> onPage(replies.get(0)), this::finish);
  }

  private void onPage(RedisReply reply) {
    if (!(reply instanceof RedisReply.Page page)) {
      finish(reply);
      return;
    }
    count += page.count();
    if (!page.keys().isEmpty()) {
      pages.add(new RedisReply.Page(page.count(), page.keys(), Optional.empty()));
      long bytes = page.keys().size() + page.count() * KEY_FRAMING_BYTES;
      chargedBytes += bytes;
      account.hold(bytes);
    }
    long limit = limits.keyListBytes();
    if (chargedBytes > limit) {
      finish(RedisReply.error(
          "the matching keys are over the limit of " + limit + " bytes; use SCAN"));
    } else if (page.next().isEmpty()) {
      finish(combinePages(command, count, pages));
    } else {
      requestPage(command.resumedAt(page.next().get()));
    }
  }

  /** Delivers the reply. The keys' memory stays charged until the connection writes that reply. */
  private void finish(RedisReply reply) {
    onReply.accept(() -> {
      account.free(chargedBytes);
      return reply;
    });
  }

  /**
   * Builds the client's reply from all pages. The count of {@code DBSIZE} is raised to at least 0,
   * because keys that were written and expired between two pages are subtracted without having been
   * counted.
   */
  private static RedisReply combinePages(
      RedisCommand command, long count, List<RedisReply.Page> pages) {
    return command.verb() == RedisVerb.KEYS
        ? new RespWriter.KeyList(pages)
        : new RedisReply.Int(Math.max(count, 0));
  }
}
