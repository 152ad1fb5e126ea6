//! The protocol's methods, on top of the tools and the resources.
#![allow(deprecated)]

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam, ContentBlock,
        Implementation, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
        PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
        RequestId, ResourceContents, ServerCapabilities, ServerConfig, SetLevelRequestParams,
        SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    agent::Agent,
    answer::{Answer, Cause, Failure},
    resources,
    tools::{self, Call},
};

/// A cancellation can cross its answer, but not by many calls.
const REMEMBERED_ANSWERS: usize = 16;
/// Of calls and streams. Most that last are waits.
const MOST_RUNNING: usize = 256;

pub(crate) struct Server {
    agent: Arc<Agent>,
    /// What recent answers told once and for all, in case the client turns out to have dropped them.
    told: Mutex<VecDeque<(RequestId, String)>>,
    running: Semaphore,
}

impl Server {
    pub(crate) fn new(agent: Arc<Agent>) -> Self {
        Self { agent, told: Mutex::default(), running: Semaphore::new(MOST_RUNNING) }
    }

    fn admit(&self) -> Result<SemaphorePermit<'_>, Failure> {
        let busy = |_| {
            Cause::Busy.because(format!("{MOST_RUNNING} calls are running; wait for some, or cancel them"))
        };
        self.running.try_acquire().map_err(busy)
    }

    fn remember(&self, id: RequestId, news: String) {
        let mut told = self.told.lock();
        told.truncate(REMEMBERED_ANSWERS - 1);
        told.push_front((id, news));
    }

    fn take_back(&self, id: &RequestId) {
        let mut told = self.told.lock();
        while let Some(index) = told.iter().rposition(|(answered, _)| answered == id) {
            if let Some(((_, news), session)) = told.remove(index).zip(self.agent.current()) {
                session.tell_again(news);
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_logging()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_resources_subscribe()
            .enable_tools()
            .enable_tool_list_changed()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("selvage", env!("CARGO_PKG_VERSION")).with_title("Selvage"))
            .with_instructions(tools::instructions(self.agent.granted.is_some()))
    }

    async fn list_tools(
        &self,
        _request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.agent.client.meet(&context.peer);
        Ok(ListToolsResult::with_all_items(tools::offered(&self.agent).map(tools::Tool::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.agent.client.meet(&context.peer);
        let unfit = |cause: String| ErrorData::invalid_params(selvage_protocol::mask_links(&cause), None);
        let tool = tools::all().find(|tool| tool.name == request.name);
        let tool =
            tool.ok_or_else(|| unfit(format!("unknown tool {:?}; tools/list has them all", request.name)))?;
        let arguments = tool.check(request.arguments.unwrap_or_default()).map_err(unfit)?;
        let _place = match self.admit() {
            Ok(place) => place,
            Err(busy) => return Ok(CallToolResult::error(vec![ContentBlock::text(busy.to_string())]).into()),
        };
        let (id, cancelled) = (context.id.clone(), context.ct.clone());

        // In a task of its own, so that even a fault in it is answered.
        let running = tokio::spawn(tool.call(Call { agent: Arc::clone(&self.agent), arguments, context }));
        let outcome = running.await.map_err(|_| {
            ErrorData::internal_error(format!("{} failed unexpectedly; please report this", tool.name), None)
        })?;

        let is_error = outcome.is_err();
        let Answer { text, mut notes, is_news } =
            outcome.unwrap_or_else(|failure| failure.to_string().into());
        if is_news {
            self.remember(id.clone(), text.clone());
        }
        if cancelled.is_cancelled() {
            self.take_back(&id);
        } else if let Some(messages) = self.agent.current().and_then(|session| session.take_messages()) {
            self.remember(id, messages.clone());
            notes.push(messages);
        }
        let blocks = [text].into_iter().chain(notes).map(ContentBlock::text).collect();
        Ok(if is_error { CallToolResult::error(blocks) } else { CallToolResult::success(blocks) }.into())
    }

    async fn list_resources(
        &self,
        _request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.agent.client.meet(&context.peer);
        self.agent.client.listed_resources();
        Ok(ListResourcesResult::with_all_items(resources::list(&self.agent).await))
    }

    async fn list_resource_templates(
        &self,
        _request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(resources::templates()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let text = resources::read(&self.agent, &request.uri).await?;
        let contents = ResourceContents::text(text, request.uri).with_mime_type(resources::PLAIN_TEXT);
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.agent.client.meet(&context.peer);
        let unknown =
            || ErrorData::resource_not_found("there is no such resource; resources/list has them", None);
        let canonical = resources::canonical(&request.uri).ok_or_else(unknown)?;
        let has_room = self.agent.client.subscribe(canonical, request.uri);
        has_room
            .then_some(())
            .ok_or_else(|| ErrorData::invalid_params("too many subscriptions; end some", None))
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        resources::canonical(&request.uri).inspect(|uri| self.agent.client.unsubscribe(uri));
        Ok(())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, stream: SubscriptionContext) -> Result<(), ErrorData> {
        let _place = self.admit().map_err(|busy| ErrorData::invalid_request(busy.to_string(), None))?;
        self.agent.client.listen(stream).await;
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.agent.client.meet(&context.peer);
    }

    async fn on_cancelled(&self, cancelled: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        if let Some(id) = &cancelled.request_id {
            self.take_back(id);
        }
    }

    async fn set_level(
        &self,
        request: SetLevelRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.agent.client.set_level(request.level);
        Ok(())
    }
}
