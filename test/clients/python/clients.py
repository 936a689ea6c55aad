"""Runs a Python client for each JSON line on stdin, and prints its result or its error as a JSON line."""

import asyncio
import json
import sys

import openai
from pydantic import BaseModel, Field
from pydantic_ai import Agent, NativeOutput
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

QUESTION = "Weather in Bergen?"


class Forecast(BaseModel):
    city: str


class Booking(BaseModel):
    seats: int = Field(le=9)


async def request_chat_message(client, stream, **fields):
    request = {"model": "small", "messages": [{"role": "user", "content": QUESTION}], **fields}
    if not stream:
        return (await client.chat.completions.parse(**request)).choices[0].message
    async with client.chat.completions.stream(**request) as events:
        return (await events.get_final_completion()).choices[0].message


async def request_response(client, stream, **fields):
    request = {"model": "small", "input": QUESTION, **fields}
    if not stream:
        return await client.responses.parse(**request)
    async with client.responses.stream(**request) as events:
        return await events.get_final_response()


async def openai_calls(client, api, stream):
    tools = [openai.pydantic_function_tool(Forecast, name="forecast")]
    if api == "chat":
        message = await request_chat_message(client, stream, tools=tools)
        text, calls = message.content or "", [call.function for call in message.tool_calls]
    else:
        response = await request_response(client, stream, tools=tools)
        text, calls = response.output_text, [item for item in response.output if item.type == "function_call"]
    return {"text": text, "calls": [{"name": call.name, "args": call.parsed_arguments.model_dump()} for call in calls]}


async def openai_object(client, api, stream):
    if api == "chat":
        return (await request_chat_message(client, stream, response_format=Booking)).parsed.model_dump()
    return (await request_response(client, stream, text_format=Booking)).output_parsed.model_dump()


async def run_agent(client, api, stream, **settings):
    kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
    agent = Agent(kind("small", provider=OpenAIProvider(openai_client=client)), **settings)

    async def consume_events(_context, events):
        async for _event in events:
            pass

    # With a handler for its events, the agent streams every request.
    return (await agent.run(QUESTION, event_stream_handler=consume_events if stream else None)).output


async def pydantic_loop(client, api, stream):
    cities = []

    def forecast(city: str) -> str:
        cities.append(city)
        return f"Rain in {city}"

    return {"cities": cities, "answer": await run_agent(client, api, stream, tools=[forecast])}


async def pydantic_object(client, api, stream):
    return (await run_agent(client, api, stream, output_type=NativeOutput(Booking))).model_dump()


TASKS = {task.__name__: task for task in (openai_calls, openai_object, pydantic_loop, pydantic_object)}


async def main():
    client = openai.AsyncOpenAI(base_url=sys.argv[1], api_key="unused")
    for line in sys.stdin:
        order = json.loads(line)
        try:
            answer = {"result": await TASKS[order["task"]](client, order["api"], order["stream"])}
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


asyncio.run(main())
