package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.gateway.PasswordCheck;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.util.Text;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.redis.RedisDecoder;
import io.netty.handler.codec.redis.RedisEncoder;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One client: starts its commands, replies in their order, and takes no more than it has room for.
 */
final class Connection extends SimpleChannelInboundHandler<Input> {
  private final Channel channel;
  private final Shared shared;
  private final Memory.Account account;
  private final Outbox outbox;
  private final Settings settings;
  private final Deadlines deadlines;
  private final Dialogue dialogue;
  private final Deque<Turn> turns = new ArrayDeque<>();
  private long pendingBytes;
  private int pendingReads;

  /** No unanswered request has a later deadline. */
  private long latestDeadline = Long.MIN_VALUE;

  private boolean willAdvance;
  private boolean waitsForClient;

  /** Whether no further command may start: during one with many pages, and after the last. */
  private boolean barred;

  /** A command that waits for its reply, or for its turn to give it. */
  private static final class Turn {
    final Plan plan;
    final long bytes;
    final boolean returnsData;

    @Nullable
    Supplier<Reply> reply;

    /** The number that the store has given its latest request, or 0. */
    long request;

    Turn(Plan plan, long bytes) {
      this.plan = plan;
      this.bytes = bytes;
      returnsData = plan instanceof Plan.Call call
          && (call.commands().size() > 1 || call.commands().get(0).mayReturnData());
    }
  }

  private Connection(Channel channel, Shared shared, long id) {
    this.channel = channel;
    this.shared = shared;
    account = shared.memory().open(channel);
    outbox = new Outbox(account, this::advanceSoon);
    settings = new Settings(id, PasswordCheck.of(channel));
    deadlines = new Deadlines(channel, shared.bounds().timeoutMillis());
    dialogue = new Dialogue(settings, shared.cursors(), account);
  }

  /** Sets a new channel up. */
  static void serve(Channel channel, Shared shared, long id) {
    Connection connection = new Connection(channel, shared, id);
    Assembler assembler = new Assembler(connection.account);
    // Netty lets go of the handlers only after it has read every other socket that is ready.
    channel.closeFuture().addListener(closed -> {
      assembler.drop();
      connection.drop();
    });
    channel
        .pipeline()
        .addLast(
            connection.outbox,
            new RedisEncoder(),
            connection.deadlines,
            new Intake(channel, assembler, connection::hasRoom, connection.account),
            new RedisDecoder(),
            assembler,
            connection);
  }

  @Override
  protected void channelRead0(ChannelHandlerContext context, Input input) {
    if (barred) {
      return;
    }
    // A block holds the commands that it queues, until its EXEC takes them over.
    long before =
        dialogue.queuedBytes() + (input instanceof Input.Whole whole ? whole.memoryBytes() : 0);
    Plan plan = dialogue.take(input);
    long bytes = Math.max(0, before - dialogue.queuedBytes());
    Turn turn = new Turn(plan, bytes);
    turns.add(turn);
    pendingBytes += bytes;
    pendingReads += turn.returnsData ? 1 : 0;
    account.hold(bytes);
    if (channel.isActive()) {
      start(turn);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    fail(cause);
  }

  private void drop() {
    barred = true;
    turns.clear();
    dialogue.endBlock();
    shared.store().withdraw(channel);
  }

  private boolean hasRoom() {
    Bounds bounds = shared.bounds();
    return !barred
        && channel.isActive()
        && turns.size() < Bounds.PENDING_COMMANDS
        && pendingBytes < bounds.pendingBytes()
        && pendingReads < bounds.pendingReads()
        && outbox.unreadBytes() < bounds.unreadBytes();
  }

  private void start(Turn turn) {
    if (turn.plan instanceof Plan.Local local) {
      finish(turn, local.reply());
    } else if (turn.plan instanceof Plan.Call call) {
      send(
          turn,
          call.commands(),
          replies -> finish(turn, () -> call.reply().apply(replies)),
          failure -> finish(turn, () -> failure));
    } else if (turn.plan instanceof Plan.Paged paged) {
      barred = true;
      Sender sender = (commands, done, failed) -> send(turn, commands, done, failed);
      new Walk(sender, shared.bounds(), account, paged.command(), reply -> finish(turn, reply))
          .start();
    } else {
      barred = true;
      advanceSoon();
    }
  }

  private void send(
      Turn turn, List<Command> commands, Consumer<List<Reply>> done, Consumer<Reply> failed) {
    if (!channel.isActive()) {
      return;
    }
    RedisRequest request = new RedisRequest(commands);
    long deadline = deadlines.next(request.writes());
    // Replies leave in order, so reads that were given more time would hold up that of a write.
    if (deadline < latestDeadline) {
      turns.forEach(earlier -> shared.store().bringForward(earlier.request, deadline));
    }
    latestDeadline = deadline;
    turn.request = shared
        .store()
        .send(
            channel,
            request,
            deadline,
            replies -> {
              deadlines.onClusterAnswered();
              done.accept(replies);
            },
            failure -> {
              // Some clients ignore a reply, as Spring does when it clears a cache.
              if (failure instanceof Reply.Failure error) {
                shared
                    .warnings()
                    .warn(commands.get(0).verb() + " failed: " + Text.printable(error.text()));
              }
              failed.accept(failure);
            });
  }

  private void finish(Turn turn, Supplier<Reply> reply) {
    turn.reply = reply;
    advanceSoon();
  }

  /** Waits for the thread's other tasks, so that replies that came together leave together. */
  private void advanceSoon() {
    if (!willAdvance && channel.isActive()) {
      willAdvance = true;
      channel.eventLoop().execute(() -> {
        willAdvance = false;
        try {
          advance();
        } catch (RuntimeException bug) {
          fail(bug);
        }
      });
    }
  }

  private void advance() {
    while (!turns.isEmpty() && channel.isActive()) {
      Turn turn = turns.element();
      if (turn.plan instanceof Plan.Close close) {
        turns.clear();
        close.reply().ifPresent(this::write);
        outbox.closeWhenSent();
      } else if (turn.reply != null) {
        turns.remove();
        pendingBytes -= turn.bytes;
        pendingReads -= turn.returnsData ? 1 : 0;
        barred &= !(turn.plan instanceof Plan.Paged);
        account.free(turn.bytes);
        write(turn.reply.get());
      } else {
        break;
      }
    }
    channel.flush();
    boolean waitedForClient = waitsForClient;
    waitsForClient = outbox.unreadBytes() >= shared.bounds().unreadBytes();
    if (waitedForClient && !waitsForClient) {
      deadlines.onClientCaughtUp();
    }
    Intake.resume(channel);
    if (turns.isEmpty() && !waitsForClient) {
      deadlines.onIdle();
    }
  }

  private void write(Reply reply) {
    Resp.write(reply, settings.protocol(), channel);
  }

  /** Closes without a reply, which claims nothing about the commands that have none. */
  @SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how the closing ends.
  private void fail(Throwable cause) {
    if (!(cause instanceof IOException)) {
      shared
          .warnings()
          .warn(
              "closed the connection from " + channel.remoteAddress() + ": " + Text.reason(cause));
    }
    channel.close();
  }
}
