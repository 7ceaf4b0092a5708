package dev.tagma.internal.replica.env;

import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.stage.Workers;
import java.util.function.Supplier;

/**
 * What the execution stage gets from outside.
 *
 * @param workers the threads that run commands in parallel
 * @param timer limits how long a call to the service may run
 * @param replyMark stores the last envelope that this replica may have replied to
 * @param usigState describes the trusted counter's condition, for answers to status requests
 */
public record ExecutionEnvironment(
    Workers workers,
    CallTimer timer,
    ReplyMark.Storage replyMark,
    Supplier<ToClient.UsigState> usigState) {}
