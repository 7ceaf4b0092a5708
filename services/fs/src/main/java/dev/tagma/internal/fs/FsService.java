package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.xdr.XdrWriter;

/** The service that a cluster's configuration calls {@code fs}. */
public final class FsService implements Service {
  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    Request request = Request.decode(command);
    CallId id = request
        .id()
        .orElseThrow(() -> new IllegalArgumentException("a query was sent as a command"));
    Volume volume = new Volume(new Table(tx, tx), request.user(), id);
    if (request.procedure() == Procedure.SWEEP) {
      return run(request, volume).encode();
    }
    RecentResults recent = new RecentResults(tx, id);
    return recent
        .find()
        // Its first answer may have told of garbage, and been lost.
        .map(result -> new Response(Response.Progress.LEFT_GARBAGE, result))
        .orElseGet(() -> {
          Response response = run(request, volume);
          if (response.progress() != Response.Progress.UNFINISHED) {
            recent.add(response.result());
          }
          return response;
        })
        .encode();
  }

  @Override
  public Bytes query(Bytes query, State state) {
    Request request = Request.decode(query);
    if (request.procedure().changes()) {
      throw new IllegalArgumentException("a command was sent as a query");
    }
    return run(request, new Volume(new Table(state, null), request.user(), CallId.NONE))
        .encode();
  }

  @Override
  public Footprint footprint(Bytes command) {
    Request request = Request.decode(command);
    CallId id = request.id().orElse(CallId.NONE);
    return request.call().reach(new Reach(id)).footprint();
  }

  private static Response run(Request request, Volume volume) {
    XdrWriter result = new XdrWriter().int32(Status.OK.code());
    try {
      request.call().run(volume, result);
    } catch (Refusal refusal) {
      volume.requireUnchanged();
      return new Response(Response.Progress.DONE, request.procedure().failure(refusal.status()));
    } catch (Blocks.GarbageInTheWay e) {
      volume.save();
      return new Response(Response.Progress.UNFINISHED, Bytes.EMPTY);
    }
    volume.save();
    return new Response(
        volume.blocks.leftGarbage() ? Response.Progress.LEFT_GARBAGE : Response.Progress.DONE,
        result.toBytes());
  }
}
