package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;
import static dev.tagma.internal.usig.TpmStruct.readBytes;

import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * A connection to a TPM 1.2, which encodes commands and manages authorisation sessions and loaded
 * keys. Its constants follow the TPM 1.2 specification: {@code ORD_} is a command ordinal,
 * {@code RT_} a resource type, and {@code SRK} the storage root key.
 */
final class Tpm12Connection {
  static final int SRK = 0x40000000;
  static final int OWNER = 0x40000001;

  static final int RT_KEY = 1;
  static final int RT_AUTH = 2;
  static final int RT_TRANSPORT = 4;

  /** The response codes of a TPM that is busy for now: TPM_RETRY and TPM_DOING_SELFTEST. */
  static final Set<Integer> BUSY = Set.of(0x800, 0x802);

  private static final int TAG_COMMAND = 0x00c1;
  private static final int ORD_OIAP = 0x0a;
  private static final int ORD_OSAP = 0x0b;
  private static final int ORD_LOAD_KEY2 = 0x41;
  private static final int ORD_GET_CAPABILITY = 0x65;
  private static final int ORD_FLUSH_SPECIFIC = 0xba;
  private static final int CAP_PROPERTY = 0x05;
  private static final int CAP_HANDLE = 0x14;
  private static final int PROPERTY_OWNER = 0x111;
  private static final int AUTHFAIL = 1;
  private static final int AUTH2FAIL = 29;

  /**
   * The response codes of a TPM that has no room for another key or session: TPM_NOSPACE and
   * TPM_RESOURCES.
   */
  private static final Set<Integer> NO_ROOM = Set.of(17, 21);

  private final TpmChannel channel;
  private final boolean hasOwner;

  Tpm12Connection(TpmChannel channel) throws IOException {
    this.channel = channel;
    byte[] answer = channel.exchange(
        command(ORD_GET_CAPABILITY, List.of(), capability(CAP_PROPERTY, PROPERTY_OWNER)));
    if (answer[0] != 0 || TpmChannel.code(answer) == 0x1e) { // TPM_RC_BAD_TAG
      throw new CounterRefusedException("the TPM is not of version 1.2; is it a tpm2?");
    }
    hasOwner = TpmChannel.body(ORD_GET_CAPABILITY, answer).get(Integer.BYTES) != 0;
  }

  /** Returns whether the TPM had an owner when this connection was opened. */
  boolean hasOwner() {
    return hasOwner;
  }

  /**
   * Encodes a command with an authorisation trailer for each session. The TPM closes these sessions
   * after the command. Their HMACs cover the ordinal and the parameters, but not the handles.
   */
  static byte[] command(
      int ordinal, List<Integer> handles, TpmStruct parameters, Tpm12AuthSession... sessions) {
    TpmStruct body = new TpmStruct();
    handles.forEach(body::u32);
    body.raw(parameters.toArray());
    byte[] digest = new TpmStruct().u32(ordinal).raw(parameters.toArray()).sha1();
    for (Tpm12AuthSession session : sessions) {
      body.raw(session.authorise(digest, false));
    }
    return TpmChannel.command(TAG_COMMAND + sessions.length, ordinal, body.toArray());
  }

  /**
   * Returns a response's output parameters, without the trailers of its sessions. Throws if the
   * response reports an error.
   */
  static ByteBuffer output(int ordinal, byte[] response, Tpm12AuthSession... sessions)
      throws IOException {
    int code = TpmChannel.code(response);
    if (sessions.length > 0 && (code == AUTHFAIL || code == AUTH2FAIL)) {
      throw TpmPasswords.rejected(
          sessions[code == AUTHFAIL ? 0 : sessions.length - 1].passwordName);
    }
    ByteBuffer body = TpmChannel.body(ordinal, response);
    return body.limit(body.limit() - sessions.length * Tpm12AuthSession.TRAILER_BYTES);
  }

  ByteBuffer call(
      int ordinal, List<Integer> handles, TpmStruct parameters, Tpm12AuthSession... sessions)
      throws IOException {
    return output(ordinal, exchange(command(ordinal, handles, parameters, sessions)), sessions);
  }

  /**
   * Sends a command and returns the response, retrying while the TPM is busy. Resending the same
   * bytes is safe, because a command that the TPM rejects as busy changes no session.
   */
  byte[] exchange(byte[] command) throws IOException {
    return TpmChannel.retryWhileBusy(BUSY, () -> {
      byte[] response = channel.exchange(command);
      if (BUSY.contains(TpmChannel.code(response))) {
        // This throws the busy code as an exception, which causes the retry.
        TpmChannel.body(TpmChannel.code(command), response);
      }
      return response;
    });
  }

  /**
   * Starts an OIAP (Object-Independent Authorization Protocol) session that proves the given
   * secret.
   */
  Tpm12AuthSession startOiap(String passwordName, byte[] secret) throws IOException {
    ByteBuffer out = flushingIfFull(RT_AUTH, () -> call(ORD_OIAP, List.of(), new TpmStruct()));
    return new Tpm12AuthSession(out.getInt(), passwordName, secret, readBytes(out, DIGEST_BYTES));
  }

  /**
   * Starts an OSAP (Object-Specific Authorization Protocol) session for the owner or the storage
   * root key. Unlike an OIAP session, it can encrypt the secret of a new key or counter.
   */
  Tpm12AuthSession startOsap(int entity, byte[] secret) throws IOException {
    byte[] nonceOdd = Tpm12AuthSession.nonce();
    TpmStruct parameters =
        new TpmStruct().u16(entity == OWNER ? 2 : 1).u32(entity).raw(nonceOdd);
    ByteBuffer out = flushingIfFull(RT_AUTH, () -> call(ORD_OSAP, List.of(), parameters));
    int handle = out.getInt();
    byte[] nonceEven = readBytes(out, DIGEST_BYTES);
    byte[] shared = Tpm12AuthSession.hmac(
        secret, new TpmStruct().raw(readBytes(out, DIGEST_BYTES)).raw(nonceOdd));
    return new Tpm12AuthSession(handle, entity == OWNER ? "owner" : "srk", shared, nonceEven);
  }

  int loadKey(byte[] wrapped, byte[] srkSecret) throws IOException {
    return flushingIfFull(RT_KEY, () -> load(wrapped, srkSecret));
  }

  /**
   * Loads two keys, and returns their handles. If the TPM runs out of room, both keys are loaded
   * again, so that making room for the second key does not leave the first unloaded.
   */
  List<Integer> loadKeys(byte[] first, byte[] second, byte[] srkSecret) throws IOException {
    return flushingIfFull(RT_KEY, () -> List.of(load(first, srkSecret), load(second, srkSecret)));
  }

  /**
   * Unloads a key or closes a session. It is not an error if the handle is already gone, or if the
   * TPM refuses to release it.
   */
  void flush(int type, int handle) throws IOException {
    exchange(command(ORD_FLUSH_SPECIFIC, List.of(handle), new TpmStruct().u32(type)));
  }

  /** Returns the handles of all resources of one type that the TPM holds. */
  List<Integer> handles(int type) throws IOException {
    ByteBuffer out = call(ORD_GET_CAPABILITY, List.of(), capability(CAP_HANDLE, type));
    List<Integer> handles = new ArrayList<>();
    for (out.position(Integer.BYTES + Short.BYTES); out.hasRemaining(); ) {
      handles.add(out.getInt());
    }
    return handles;
  }

  /**
   * Runs an attempt that needs room in the TPM for a key or a session. If there is no room, flushes
   * all resources of that type and tries once more; for authorisation sessions it flushes and then
   * throws.
   *
   * <p>Flushing is safe because a TPM 1.2 has one user at a time and does not notice when a user
   * dies, so what fills it was left by dead processes. Nothing persistent is touched.
   */
  <T> T flushingIfFull(int type, TpmChannel.Attempt<T> attempt) throws IOException {
    try {
      return attempt.run();
    } catch (TpmChannel.ErrorResponseException failure) {
      if (!NO_ROOM.contains(failure.code)) {
        throw failure;
      }
      for (int stale : handles(type)) {
        flush(type, stale);
      }
      if (type == RT_AUTH) {
        // One of the flushed sessions may have been the caller's own, so the caller must start
        // over.
        throw failure;
      }
      return attempt.run();
    }
  }

  private int load(byte[] wrapped, byte[] srkSecret) throws IOException {
    return call(
            ORD_LOAD_KEY2, List.of(SRK), new TpmStruct().raw(wrapped), startOiap("srk", srkSecret))
        .getInt();
  }

  private static TpmStruct capability(int area, int subArea) {
    return new TpmStruct().u32(area).u32(Integer.BYTES).u32(subArea);
  }
}
