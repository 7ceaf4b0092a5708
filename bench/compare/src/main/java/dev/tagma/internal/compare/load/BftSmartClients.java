package dev.tagma.internal.compare.load;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.bench.CallRun;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The clients that put load on BFT-SMaRt's {@code ThroughputLatencyServer}. They use its client
 * library by reflection, because it is not on Maven Central. Each client has a thread of its own,
 * as in BFT-SMaRt's own benchmark.
 */
final class BftSmartClients {
  /** Clients and replicas share one range of ids. */
  private static final int FIRST_ID = 1001;

  private BftSmartClients() {}

  /**
   * Connects a blocking client if the window is 1, and otherwise an asynchronous one.
   *
   * @param config the folder of BFT-SMaRt's settings
   */
  static CallRun.Client connect(String config, int index, int window, int requestBytes)
      throws ReflectiveOperationException {
    Object proxy = Class.forName(
            window == 1 ? "bftsmart.tom.ServiceProxy" : "bftsmart.tom.AsynchServiceProxy")
        .getConstructor(int.class, String.class)
        .newInstance(FIRST_ID + index, config);
    // The server reads a payload and a signature, each after its length. There is no signature.
    byte[] request = ByteBuffer.allocate(2 * Integer.BYTES + requestBytes)
        .putInt(requestBytes)
        .array();
    Executor thread = Executors.newSingleThreadExecutor();
    return window == 1 ? blocking(proxy, request, thread) : asynchronous(proxy, request, thread);
  }

  private static CallRun.Client blocking(Object proxy, byte[] request, Executor thread)
      throws ReflectiveOperationException {
    Method send = proxy.getClass().getMethod("invokeOrdered", byte[].class);
    return () -> CompletableFuture.runAsync(
        () -> {
          if (invoke(send, proxy, (Object) request) == null) {
            throw new IllegalStateException("BFT-SMaRt has not answered in time");
          }
        },
        thread);
  }

  /** The proxy's maps are not thread-safe, so only the client's thread sends and cleans up. */
  private static CallRun.Client asynchronous(Object proxy, byte[] request, Executor thread)
      throws ReflectiveOperationException {
    Class<?> listenerType = Class.forName("bftsmart.communication.client.ReplyListener");
    Class<?> messageType = Class.forName("bftsmart.tom.core.messages.TOMMessageType");
    Object ordered = messageType.getField("ORDERED_REQUEST").get(null);
    Method send =
        proxy.getClass().getMethod("invokeAsynchRequest", byte[].class, listenerType, messageType);
    Method clean = proxy.getClass().getMethod("cleanAsynchRequest", int.class);
    int quorum = (Integer) proxy.getClass().getMethod("getReplyQuorum").invoke(proxy);
    return () -> {
      CompletableFuture<Boolean> answered = new CompletableFuture<>();
      AtomicInteger replies = new AtomicInteger();
      Object listener = Proxy.newProxyInstance(
          listenerType.getClassLoader(),
          new Class<?>[] {listenerType},
          (self, method, arguments) -> {
            if (method.getName().equals("replyReceived") && replies.incrementAndGet() == quorum) {
              answered.complete(true);
            }
            return null;
          });
      return CompletableFuture.supplyAsync(
              () -> requireNonNull(invoke(send, proxy, request, listener, ordered)), thread)
          .thenCompose(id -> answered.thenRunAsync(() -> invoke(clean, proxy, id), thread));
    };
  }

  private static @Nullable Object invoke(Method method, Object proxy, Object... arguments) {
    try {
      return method.invoke(proxy, arguments);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("BFT-SMaRt's " + method.getName() + " failed", e);
    }
  }
}
