package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.PasswordCheck;
import dev.tagma.internal.gateway.host.SocketStatus;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.redis.command.CommandRouter;
import dev.tagma.internal.redis.command.ConnectionSettings;
import dev.tagma.internal.redis.command.KeyScan;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import dev.tagma.internal.redis.command.ReplyPlan;
import dev.tagma.internal.redis.resp.ClientInput;
import dev.tagma.internal.redis.resp.CommandReader;
import dev.tagma.internal.redis.resp.ReplyBuffer;
import dev.tagma.internal.redis.resp.RespWriter;
import dev.tagma.internal.text.Text;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The connection of one admitted Redis client. It starts the client's commands, writes their
 * replies in the order of the commands, and stops taking input while it is at one of its limits.
 */
final class RedisConnection extends ChannelInboundHandlerAdapter {
  private final Channel channel;
  private final RedisGatewayContext gatewayContext;
  private final ConnectionMemoryBudget.Account account;
  private final ReplyBuffer replyBuffer;
  private final PasswordCheck password;
  private final ConnectionSettings settings;
  private final CommandDeadlines deadlines;
  private final RequestQueue requests;
  private final CommandRouter router;
  /** The commands whose replies have not been written yet, oldest first. */
  private final Deque<PendingCommand> pendingCommands = new ArrayDeque<>();
  /** The memory that the pending commands hold. */
  private long pendingBytes;
  /** How many pending commands may return keys or values. */
  private int pendingReads;

  /** Whether a run of {@link #writeReadyReplies} is already queued on the event loop. */
  private boolean writeScheduled;
  /** Whether input is paused because the client has too many unread replies. */
  private boolean waitsForClient;

  /**
   * Whether no further command may start. This holds while a {@code KEYS} or {@code DBSIZE} fetches
   * its pages, and for good once the connection is closing.
   */
  private boolean inputBlocked;

  /**
   * A command that has started and whose reply is not written yet, because the reply has not come
   * or because an earlier command's reply must be written first.
   */
  private static final class PendingCommand {
    final ReplyPlan plan;
    final long bytes;
    final boolean returnsData;

    /** Produces the reply when it is time to write it. Null until the command has finished. */
    @Nullable
    Supplier<RedisReply> reply;

    PendingCommand(ReplyPlan plan, long bytes) {
      this.plan = plan;
      this.bytes = bytes;
      returnsData = plan instanceof ReplyPlan.ClusterCall call
          && (call.commands().size() > 1 || call.commands().get(0).mayReturnData());
    }
  }

  private RedisConnection(Channel channel, RedisGatewayContext gatewayContext, long id) {
    this.channel = channel;
    this.gatewayContext = gatewayContext;
    account = gatewayContext.memory().open(channel);
    replyBuffer = new ReplyBuffer(channel, account, this::scheduleWrite);
    password = PasswordCheck.of(channel);
    settings = new ConnectionSettings(id, password);
    deadlines = new CommandDeadlines(
        gatewayContext.clock(),
        gatewayContext.limits().timeoutMillis(),
        GatewayListener.unreadSince(channel),
        () -> SocketStatus.hasUnreadBytes(channel));
    requests = new RequestQueue(gatewayContext, channel.eventLoop(), deadlines);
    router = new CommandRouter(settings, gatewayContext.cursors(), account);
  }

  /** Installs the handlers that serve a newly admitted channel. */
  static void serve(Channel channel, RedisGatewayContext gatewayContext, long id) {
    RedisConnection connection = new RedisConnection(channel, gatewayContext, id);
    CommandReader reader =
        new CommandReader(channel, connection.account, connection::hasRoom, connection::onInput);
    // Free the connection's memory as soon as it closes. Netty removes the handlers only after it
    // has read every other socket that is ready.
    channel.closeFuture().addListener(closed -> {
      reader.discardCommand();
      connection.onClosed();
    });
    channel.pipeline().addLast(connection.deadlines, reader, connection);
  }

  private void onInput(ClientInput input) {
    if (inputBlocked) {
      return;
    }
    // A queued command's memory is charged to its MULTI block, and passes to the EXEC that ends the
    // block. So this command is charged for its own bytes, minus what the block has gained, or plus
    // what the block has released.
    long before = router.queuedBytes()
        + (input instanceof ClientInput.Complete complete ? complete.memoryBytes() : 0);
    ReplyPlan plan = router.route(input);
    long bytes = Math.max(0, before - router.queuedBytes());
    PendingCommand pending = new PendingCommand(plan, bytes);
    pendingCommands.add(pending);
    pendingBytes += bytes;
    pendingReads += pending.returnsData ? 1 : 0;
    account.hold(bytes);
    if (channel.isActive()) {
      start(pending);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    closeOnError(cause);
  }

  private void onClosed() {
    inputBlocked = true;
    pendingCommands.clear();
    router.endBlock();
    requests.close();
    replyBuffer.discard();
  }

  /** Returns whether the connection may start another command, without exceeding its limits. */
  private boolean hasRoom() {
    RedisGatewayLimits limits = gatewayContext.limits();
    return !inputBlocked
        && channel.isActive()
        && pendingCommands.size() < RedisGatewayLimits.MAX_PENDING_COMMANDS
        && pendingBytes < limits.pendingBytes()
        && pendingReads < limits.pendingReads()
        && replyBuffer.unreadBytes() < limits.unreadBytes();
  }

  private void start(PendingCommand pending) {
    if (pending.plan instanceof ReplyPlan.Local local) {
      setReply(pending, local.reply());
    } else if (pending.plan instanceof ReplyPlan.ClusterCall call) {
      send(
          call.commands(),
          replies -> setReply(pending, () -> call.reply().apply(replies)),
          failure -> setReply(pending, () -> failure));
    } else if (pending.plan instanceof ReplyPlan.Paged paged) {
      inputBlocked = true;
      new KeyScan(
              this::send,
              gatewayContext.limits(),
              account,
              paged.command(),
              reply -> setReply(pending, reply))
          .start();
    } else {
      inputBlocked = true;
      requests.onInputEnded();
      scheduleWrite();
    }
  }

  private void send(
      List<RedisCommand> commands,
      Consumer<List<RedisReply>> onReplies,
      Consumer<RedisReply> onFailure) {
    if (channel.isActive()) {
      requests.add(new RedisRequest(commands), onReplies, onFailure);
    }
  }

  private void setReply(PendingCommand pending, Supplier<RedisReply> reply) {
    pending.reply = reply;
    scheduleWrite();
  }

  /**
   * Schedules {@link #writeReadyReplies} behind the event loop's other tasks, so that replies which
   * arrived together are sent in one write.
   */
  private void scheduleWrite() {
    if (!writeScheduled && channel.isActive()) {
      writeScheduled = true;
      channel.eventLoop().execute(() -> {
        writeScheduled = false;
        try {
          writeReadyReplies();
        } catch (RuntimeException | OutOfMemoryError failure) {
          // A reply is lost, so later replies would be taken for those of the wrong commands.
          closeOnError(failure);
        }
      });
    }
  }

  /**
   * Writes replies in order, up to the first command that has not finished. Then it resumes the
   * input, for which there may be room again.
   */
  private void writeReadyReplies() {
    while (!pendingCommands.isEmpty() && channel.isActive()) {
      PendingCommand pending = pendingCommands.element();
      if (pending.plan instanceof ReplyPlan.Close close) {
        close.reply().ifPresent(this::write);
        closeWhenRepliesAreSent();
      } else if (pending.reply != null) {
        pendingCommands.remove();
        pendingBytes -= pending.bytes;
        pendingReads -= pending.returnsData ? 1 : 0;
        inputBlocked &= !(pending.plan instanceof ReplyPlan.Paged);
        account.free(pending.bytes);
        write(pending.reply.get());
        if (password.isOverLimit()) {
          closeWhenRepliesAreSent();
        }
      } else {
        break;
      }
    }
    replyBuffer.flush();
    boolean waitedForClient = waitsForClient;
    waitsForClient = replyBuffer.unreadBytes() >= gatewayContext.limits().unreadBytes();
    if (waitedForClient && !waitsForClient) {
      deadlines.onClientCaughtUp();
    }
    CommandReader.resume(channel);
    if (pendingCommands.isEmpty() && !waitsForClient) {
      deadlines.onIdle();
    }
  }

  /** Closes the connection after the replies written so far. Later commands get no reply. */
  private void closeWhenRepliesAreSent() {
    inputBlocked = true;
    pendingCommands.clear();
    replyBuffer.closeWhenSent();
  }

  private void write(RedisReply reply) {
    RespWriter.write(reply, settings.protocol(), replyBuffer);
  }

  /**
   * Closes the connection without sending an error. An error reply would claim that a command had
   * no effect, whereas a lost connection tells the client that the outcome is unknown.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // A failed close needs no handling.
  private void closeOnError(Throwable cause) {
    if (!(cause instanceof IOException)) {
      gatewayContext
          .warnings()
          .warn(
              "closed the connection from " + channel.remoteAddress() + ": " + Text.reason(cause));
    }
    channel.close();
  }
}
