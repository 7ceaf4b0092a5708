package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Struct.take;
import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;

import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.daemon.Refusal;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** A connection to a TPM 1.2: its framing, its sessions and its loaded keys. */
final class Tpm12 {
  static final int SRK = 0x40000000;
  static final int OWNER = 0x40000001;

  static final int RT_KEY = 1;
  static final int RT_AUTH = 2;
  static final int RT_TRANSPORT = 4;

  /** RETRY and DOING_SELFTEST. */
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

  /** NOSPACE and RESOURCES. */
  private static final Set<Integer> NO_ROOM = Set.of(17, 21);

  private final TpmChannel channel;
  private final boolean hasOwner;

  Tpm12(TpmChannel channel) throws IOException {
    this.channel = channel;
    byte[] answer = channel.exchange(
        command(ORD_GET_CAPABILITY, List.of(), capability(CAP_PROPERTY, PROPERTY_OWNER)));
    if (answer[0] != 0 || TpmChannel.code(answer) == 0x1e) { // TPM_RC_BAD_TAG
      throw new Refusal("the TPM is not of version 1.2; is it a tpm2?");
    }
    hasOwner = TpmChannel.body(ORD_GET_CAPABILITY, answer).get(Integer.BYTES) != 0;
  }

  /** Returns whether it had an owner when this connection began. */
  boolean hasOwner() {
    return hasOwner;
  }

  /** Returns a command whose sessions end with it. Its handles are no part of what they cover. */
  static byte[] command(int ordinal, List<Integer> handles, Struct parameters, Auth12... sessions) {
    Struct body = new Struct();
    handles.forEach(body::u32);
    body.raw(parameters.toArray());
    byte[] digest = new Struct().u32(ordinal).raw(parameters.toArray()).sha1();
    for (Auth12 session : sessions) {
      body.raw(session.authorise(digest, false));
    }
    return TpmChannel.command(TAG_COMMAND + sessions.length, ordinal, body.toArray());
  }

  /** Returns a response's parameters, without the trailers of its sessions. */
  static ByteBuffer output(int ordinal, byte[] response, Auth12... sessions) throws IOException {
    int code = TpmChannel.code(response);
    if (sessions.length > 0 && (code == AUTHFAIL || code == AUTH2FAIL)) {
      throw Passwords.rejected(sessions[code == AUTHFAIL ? 0 : sessions.length - 1].whose);
    }
    ByteBuffer body = TpmChannel.body(ordinal, response);
    return body.limit(body.limit() - sessions.length * Auth12.TRAILER_BYTES);
  }

  ByteBuffer call(int ordinal, List<Integer> handles, Struct parameters, Auth12... sessions)
      throws IOException {
    return output(ordinal, exchange(command(ordinal, handles, parameters, sessions)), sessions);
  }

  /** Sends a command until the TPM takes it. One that it is too busy for changes no session. */
  byte[] exchange(byte[] command) throws IOException {
    return TpmChannel.patiently(BUSY, () -> {
      byte[] response = channel.exchange(command);
      if (BUSY.contains(TpmChannel.code(response))) {
        TpmChannel.body(TpmChannel.code(command), response);
      }
      return response;
    });
  }

  Auth12 oiap(String whose, byte[] secret) throws IOException {
    ByteBuffer out = withRoom(RT_AUTH, () -> call(ORD_OIAP, List.of(), new Struct()));
    return new Auth12(out.getInt(), whose, secret, take(out, DIGEST_BYTES));
  }

  /** Starts a session with the owner or the storage root key, which can carry a new secret. */
  Auth12 osap(int entity, byte[] secret) throws IOException {
    byte[] nonceOdd = Auth12.nonce();
    Struct parameters = new Struct().u16(entity == OWNER ? 2 : 1).u32(entity).raw(nonceOdd);
    ByteBuffer out = withRoom(RT_AUTH, () -> call(ORD_OSAP, List.of(), parameters));
    int handle = out.getInt();
    byte[] nonceEven = take(out, DIGEST_BYTES);
    byte[] shared =
        Auth12.hmac(secret, new Struct().raw(take(out, DIGEST_BYTES)).raw(nonceOdd));
    return new Auth12(handle, entity == OWNER ? "owner" : "srk", shared, nonceEven);
  }

  int loadKey(byte[] wrapped, byte[] srkSecret) throws IOException {
    return withRoom(RT_KEY, () -> load(wrapped, srkSecret));
  }

  /** Loads two keys, and does not make room for the second at the cost of the first. */
  List<Integer> loadKeys(byte[] first, byte[] second, byte[] srkSecret) throws IOException {
    return withRoom(RT_KEY, () -> List.of(load(first, srkSecret), load(second, srkSecret)));
  }

  /** Unloads a key or a session, if it is still there and the TPM lets it go. */
  void flush(int type, int handle) throws IOException {
    exchange(command(ORD_FLUSH_SPECIFIC, List.of(handle), new Struct().u32(type)));
  }

  List<Integer> handles(int type) throws IOException {
    ByteBuffer out = call(ORD_GET_CAPABILITY, List.of(), capability(CAP_HANDLE, type));
    List<Integer> handles = new ArrayList<>();
    for (out.position(Integer.BYTES + Short.BYTES); out.hasRemaining(); ) {
      handles.add(out.getInt());
    }
    return handles;
  }

  /**
   * A TPM 1.2 has one user at a time, and does not notice when one dies. So if its few slots are
   * full, they hold leftovers. Nothing persistent is touched.
   */
  <T> T withRoom(int type, TpmChannel.Attempt<T> attempt) throws IOException {
    try {
      return attempt.run();
    } catch (TpmChannel.Failure failure) {
      if (!NO_ROOM.contains(failure.code)) {
        throw failure;
      }
      for (int stale : handles(type)) {
        flush(type, stale);
      }
      if (type == RT_AUTH) {
        // One of them may have been the caller's, which must start over.
        throw failure;
      }
      return attempt.run();
    }
  }

  private int load(byte[] wrapped, byte[] srkSecret) throws IOException {
    return call(ORD_LOAD_KEY2, List.of(SRK), new Struct().raw(wrapped), oiap("srk", srkSecret))
        .getInt();
  }

  private static Struct capability(int area, int subArea) {
    return new Struct().u32(area).u32(Integer.BYTES).u32(subArea);
  }
}
