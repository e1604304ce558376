from tests.rig.flows import approval, assign, flow, mark, post, wait


def test_state_larger_than_a_temporal_payload_stays_out_of_the_history(new_stack):
    stack = new_stack().start()
    text = "é" * 450_000
    copies = assign("copy", **{f"copy{number}": f"{number}{{text}}" for number in range(6)})
    run = stack.api.start(flow(copies, wait(), inputs=["text"], outputs=["copy5", "more"]), {"text": text})
    stack.worker.kill()
    stack.worker.start()

    output = run.resume(inputs={"more": text}).data["output"]

    assert (output["copy5"], output["more"]) == (f"5{text}", text)
    assert sum(event.ByteSize() for event in stack.temporal.history(run.id).events) < 50_000


def test_a_turn_costs_one_checkpoint_however_many_nodes_it_runs(stack, receiver):
    logic = [mark(f"step{number}") for number in range(60)]
    run = stack.api.start(flow(*logic, wait(), approval(), post("pay", receiver.url)))
    run.resume()
    run.vote()
    stack.temporal.result(run.id)

    markers = [
        event
        for event in stack.temporal.history(run.id).events
        if event.HasField("marker_recorded_event_attributes")
    ]
    # Loading the run, four turns and opening the request; a signal that lands mid-turn can add one each.
    assert 5 <= len(markers) <= 8
